import json
import time
from base64 import b64encode
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from radkin.cli import app
from schemas.api.access import Caller, Role
from schemas.api.models import GoldQuery
from schemas.errors import BadQuery, Forbidden, NotFound, Outdated
from services import gold_queries
from services.evaluation import trials
from services.models import overview
from tests.feed import ADMIN, studies_of
from tests.learning import fill, image, start_with, tiny
from tests.search_api.callers import client_of

READER = Caller("reader", Role.READER, ("chest",))


@pytest.fixture(scope="module")
def archive(open_site):
    with open_site() as site:
        fill(start_with(site, tiny("first")), range(3), pictured=[0])
        yield site, [studies_of(site, f"ACC{1000 + n}")[0].study_id for n in range(3)]


@pytest.fixture
def site(archive):
    yield archive[0]
    for query in gold_queries.listed(archive[0], ADMIN):
        gold_queries.remove(archive[0], ADMIN, query.id)


@pytest.fixture
def ids(archive):
    return archive[1]


def test_a_query_is_kept_scrubbed_and_adding_it_again_replaces_its_answers(site, ids):
    text = "effusion, call 13800138000"
    first = gold_queries.add(site, ADMIN, [GoldQuery(text=text, expected=ids[:2])])
    assert gold_queries.add(site, ADMIN, [GoldQuery(text=text, expected=ids[2:], category="chest")]) == first
    (query,) = gold_queries.listed(site, ADMIN)
    assert (query.expected, query.category, "13800138000" in query.text) == (ids[2:], "chest", False)


def test_an_offer_counts_once_it_is_accepted_and_overturns_nothing(site, ids):
    gold_queries.offer(site, READER, "pleural effusion", ids[0], right=True)
    gold_queries.offer(site, READER, "pleural effusion", ids[1], right=False)
    assert (trials.of_gold(site), overview.overview(site, ADMIN).gold.offered) == ([], 1)
    (query,) = gold_queries.listed(site, ADMIN)
    gold_queries.accept(site, ADMIN, query.id)
    gold_queries.offer(site, READER, "pleural effusion", ids[0], right=False)
    (trial,) = trials.of_gold(site)
    assert trial.run(site.live_version()).places == (1,)
    with pytest.raises(NotFound):
        gold_queries.offer(site, Caller("other", Role.READER, ("neuro",)), "effusion", ids[0], right=True)
    with pytest.raises(Forbidden):
        gold_queries.listed(site, READER)


def test_rejecting_an_offer_keeps_the_accepted_answers_and_the_other_offers(site, ids):
    client, query = client_of(site, ADMIN), [GoldQuery(text="pleural effusion", expected=ids[:1])]
    for study_id in ids[1:]:
        gold_queries.offer(site, READER, "pleural effusion", study_id, right=True)
    (number,) = gold_queries.add(site, ADMIN, query)
    rejections = [client.post(f"/v1/gold/{number}/reject", params={"study": each}).status_code for each in ids[:2]]
    assert rejections == [404, 204]
    (seen,) = client.get("/v1/gold").json()
    assert (set(seen["expected"]), seen["offers"]) == ({ids[0], ids[2]}, [{"study_id": ids[2], "right": True}])
    gold_queries.offer(site, READER, "pleural effusion", ids[2], right=False)
    with pytest.raises(Outdated):
        gold_queries.accept(site, ADMIN, number, ids[2], right=True)

    gold_queries.offer(site, READER, "hepatic cyst", ids[1], right=True)
    for each in gold_queries.listed(site, ADMIN):
        gold_queries.reject(site, ADMIN, each.id)
    assert [(each.expected, each.wrong, each.accepted) for each in gold_queries.listed(site, ADMIN)] == [
        (ids[:1], [], True)
    ]


def test_a_set_goes_stale_after_a_quarter(site, ids, monkeypatch):
    gold_queries.add(site, ADMIN, [GoldQuery(like=ids[0], expected=ids[1:])])
    assert not overview.overview(site, ADMIN).gold.stale
    later = time.time() + 100 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert "not been reviewed" in overview.overview(site, ADMIN).gold.note
    gold_queries.mark_reviewed(site, ADMIN)
    assert not overview.overview(site, ADMIN).gold.stale


@pytest.mark.parametrize(
    "faulty", [{"text": "effusion", "expected": ["S-NONESUCH"]}, {"image": b64encode(b"words")}, {"like": "S-NONESUCH"}]
)
def test_one_faulty_query_keeps_all_out(site, ids, faulty):
    with pytest.raises(BadQuery, match="Query 2"):
        gold_queries.add(site, ADMIN, [GoldQuery(text="cyst", expected=ids), GoldQuery(**{"expected": ids} | faulty)])
    assert not gold_queries.listed(site, ADMIN)


def test_a_file_of_queries_with_an_image(site, ids, tmp_path, monkeypatch):
    (tmp_path / "slice.dcm").write_bytes(image(0))
    lines = [
        {"text": "左侧胸腔积液", "expected": ids[:1]},
        {"image": "slice.dcm", "expected": ids[:1], "category": "x"},
    ]
    (tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, lines)) + "\n\n")
    monkeypatch.setattr("radkin.commands.gold_queries.open_context", lambda: nullcontext(site))
    assert CliRunner().invoke(app, ["gold", "load", str(tmp_path / "gold.jsonl")]).exit_code == 0
    assert [trial.run(site.live_version()).places for trial in trials.of_gold(site)] == [(1,), (1,)]
    (tmp_path / "gold.jsonl").write_text('{"text": "cyst"}')
    assert "Line 1" in str(CliRunner().invoke(app, ["gold", "load", str(tmp_path / "gold.jsonl")]).exception)


def test_over_http(site, ids):
    admin, reader = client_of(site, ADMIN), client_of(site, READER)
    query = {"image": b64encode(image(0)).decode(), "expected": ids[:1]}
    (number,) = admin.post("/v1/gold", json=[query]).json()
    assert reader.post("/v1/gold/offers", json={"text": "cyst", "study_id": ids[1], "right": True}).status_code == 204
    assert [each["has_image"] for each in admin.get("/v1/gold").json()] == [True, False]
    assert admin.delete(f"/v1/gold/{number}").status_code == 204
    assert admin.delete(f"/v1/gold/{number}").status_code == 404
    assert admin.post("/v1/gold", json=[{"expected": ids}]).status_code == 422
    assert reader.get("/v1/models").status_code == 403
    assert [each["stage"] for each in admin.get("/v1/models").json()["versions"]] == ["live"]
    assert admin.post("/v1/versions/rollback").status_code == 422
    assert admin.post("/v1/versions", json={"name": "nonesuch"}).status_code == 422
