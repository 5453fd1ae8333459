"""Notes, tags, order and cases of a shared collection."""

import random
from dataclasses import replace

import pytest
from sqlalchemy import func, select

from schemas.api.access import Caller, Role
from services.access import accounts
from stores.ledger.archive import studies
from stores.ledger.research.tables import collected_tags, note_authors
from tests.feed import ADMIN, dicom, ingest, row, studies_of, table
from tests.search_api.callers import READER, client_of

OWNER = Caller("cai", Role.READER, ("chest", "neuro"))
REPORT = "HISTORY: Fever and cough.\nFINDINGS: Loculated pleural fluid.\nIMPRESSION: Empyema."


@pytest.fixture(scope="module")
def site(open_site):
    with open_site() as site:
        others = [row(f"ACC20{n:02}", f"MRN60{n:02}", department="neuro" if n == 1 else "chest") for n in range(5)]
        ingest(site, dicom(SeriesDescription="Empyema drain planning"), table(row(report_text=REPORT), *others))
        yield site


@pytest.fixture(scope="module")
def ids(site):
    return [studies_of(site, each)[0].study_id for each in ("ACC1001", *(f"ACC20{n:02}" for n in range(5)))]


@pytest.fixture(scope="module")
def owner(site):
    return client_of(site, OWNER)


@pytest.fixture(scope="module")
def reader(site):
    return client_of(site, READER)


@pytest.fixture
def url(owner, ids):
    made = owner.post("/v1/collections", json={"name": "Rounds", "about": "Monday", "department": "chest"})
    url = f"/v1/collections/{made.json()['id']}"
    owner.post(f"{url}/studies", json={"study_ids": ids[:5]})
    yield url
    owner.delete(url)


def first(client, url):
    return client.get(url).json()["members"][0]


def order(client, url, **params):
    return [member["study"]["study_id"] for member in client.get(url, params=params).json()["members"]]


def test_nobody_overwrites_a_note_that_they_have_not_read(owner, reader, url, ids):
    member, unwritten = f"{url}/studies/{ids[0]}", first(reader, url)["version"]
    assert reader.put(member, json={"note": "Split pleura.", "version": unwritten}).status_code == 204
    for stale in ({"version": unwritten}, {}):
        assert owner.put(member, json={"note": "Lentiform.", **stale}).status_code == 409
    assert owner.delete(member, params={"version": unwritten}).status_code == 409
    assert reader.put(member, json={"note": "Split pleura sign."}).status_code == 204

    seen = first(owner, url)
    assert (seen["note"], seen["authors"]) == ("Split pleura sign.", ["rui"])
    assert owner.put(member, json={"note": f"{seen['note']} Lentiform.", "version": seen["version"]}).is_success
    assert first(reader, url)["authors"] == ["rui", "cai"]
    assert reader.put(member, json={"note": ""}).status_code == 409
    assert reader.put(member, json={"note": "", "version": first(reader, url)["version"]}).is_success
    assert first(reader, url)["authors"] == []


def test_two_authors_who_are_one_person_become_one(site, url, ids):
    for name in ("li", "li wang"):
        client = client_of(site, replace(READER, name=name))
        client.put(f"{url}/studies/{ids[0]}", json={"note": str(len(name)), "version": first(client, url)["version"]})
    accounts.merge(site, ADMIN, "li wang", "li")
    assert first(client, url)["authors"] == ["li"]


def test_a_rename_changes_nothing_else(site, owner, url):
    moved, before = client_of(site, replace(OWNER, departments=("neuro",))), owner.get(url).json()
    for client, given in ((owner, {}), (moved, {}), (moved, {"department": "chest"})):
        assert client.put(url, json={"name": "Grand rounds", **given}).status_code == 204
        assert [owner.get(url).json()[key] for key in ("name", "about", "department")] == [
            "Grand rounds",
            "Monday",
            "chest",
        ]
    assert owner.put(url, json={"name": "Late", "version": before["version"]}).status_code == 409
    assert client_of(site, ADMIN).put(url, json={"name": "Slip", "department": "chets"}).status_code == 422
    assert owner.put(url, json={"name": "Mine", "department": None}).status_code == 204
    assert owner.get(url).json()["department"] is None


def test_adding_a_study_twice_says_so(owner, url, ids):
    headers = owner.post(f"{url}/studies", json={"study_ids": [ids[5], ids[0], ids[1], ids[5]]}).headers
    assert (headers["Radkin-Added"], headers["Radkin-Already-There"], order(owner, url)) == ("1", "2", ids)


def test_tags_are_scrubbed_and_found_in_any_case(owner, reader, url, ids):
    owner.put(url, json={"name": "Rounds", "tags": ["Pleura", " pleura ", "胸膜", "13800138000"]})
    (found,) = reader.get("/v1/collections", params={"tag": "PLEURA"}).json()
    assert found["tags"][:2] == ["Pleura", "胸膜"] and "13800138000" not in found["tags"][2]
    assert reader.get("/v1/collections", params={"tag": "lung"}).json() == []
    owner.put(f"{url}/studies/{ids[2]}", json={"note": "", "tags": ["easy", "hidden"]})
    owner.put(f"{url}/studies/{ids[3]}", json={"note": "", "tags": ["Easy", "halmira"]})
    owner.put(f"{url}/studies/{ids[3]}", json={"note": "The tags stay."})
    assert (order(owner, url, tag="EASY"), order(reader, url, tag="easy")) == (ids[2:4], ids[3:4])
    assert reader.get(url).json()["member_tags"] == ["[NAME]", "Easy"]
    for faulty in ([" "], ["a, b"], ["x" * 61], ["\0"], list(map(str, range(21)))):
        assert owner.put(url, json={"name": "Rounds", "tags": faulty}).status_code == 422


def test_any_order_holds_and_what_its_maker_cannot_see_keeps_its_place(site, owner, reader, url, ids):
    narrowed, rng, expected = client_of(site, replace(OWNER, departments=("chest",))), random.Random(3), ids[:5]
    for client in (owner, narrowed) * 4:
        seen = order(client, url)
        chosen = rng.sample(seen, rng.randint(1, len(seen)))
        assert client.put(f"{url}/order", json={"study_ids": chosen}).status_code == 204
        arranged = iter(dict.fromkeys(chosen + seen))
        expected = [next(arranged) if each in seen else each for each in expected]
        assert order(owner, url) == expected
    assert [line[:18] for line in owner.get(f"{url}/export").text.splitlines() if line.startswith("S-")] == expected
    assert reader.put(f"{url}/order", json={"study_ids": ids[:1]}).status_code == 403
    assert owner.put(f"{url}/order", json={"study_ids": ids[5:]}).status_code == 404


def test_a_case_has_its_history_and_images_and_no_word_of_its_answer(owner, reader, url, ids):
    owner.put(f"{url}/studies/{ids[0]}", json={"note": "Empyema.", "tags": ["empyema"]})
    answer = reader.get(f"{url}/cases")
    cases = answer.json()["cases"]
    assert [(case["position"], case["study_id"]) for case in cases] == list(enumerate([*ids[:2], *ids[3:5]], 1))
    assert (cases[0]["history"], len(cases[0]["images"])) == ("Fever and cough.", 1)
    assert not [word for word in ("empyema", "loculated", "effusion") if word in answer.text.lower()]


def test_authors_and_tags_go_with_their_study(site, owner, url, ids):
    owner.post(f"{url}/studies", json={"study_ids": ids[5:]})
    for each in ids[3:]:
        owner.put(f"{url}/studies/{each}", json={"note": "Typical.", "tags": ["easy"]})
    owner.delete(f"{url}/studies/{ids[4]}")
    with site.ledger.write() as db:
        studies.delete(db, ids[5:])
        assert [db.scalar(select(func.count()).select_from(each)) for each in (collected_tags, note_authors)] == [1, 1]
        db.rollback()
