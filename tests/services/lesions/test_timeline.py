import csv
import io
import re

import pytest
from sqlalchemy import select

from ingest.retention import purge
from schemas.api.access import Caller, Role
from schemas.api.search import SearchRequest
from search_api.web import search_form
from stores.ledger.archive.tables import sightings, studies
from tests import feed
from tests.feed import ADMIN, studies_of
from tests.search_api.callers import READER, client_of, entries
from tests.search_api.web.test_guards import browser_of, post
from tests.services.worklists.reports import load, report

NEURO = Caller("noor", Role.READER, ("neuro",))
RUL = "A {} mm nodule in the right upper lobe.".format


@pytest.fixture(scope="module")
def site(open_site):
    """Each test that changes anything has patients of its own."""
    with open_site(quiet_seconds=0) as site:
        load(site, report("A3", "MRN100", 100, "右肺上叶结节，直径约12mm。肝囊肿，约20mm。"))
        load(site, report("A1", "MRN100", 400, f"{RUL(6)} A 20 mm cyst in the liver."))
        load(site, report("A2", "MRN100", 250, RUL(11), department="neuro"))
        yield site


def id_of(site, accession):
    return studies_of(site, accession)[0].study_id


def url_of(site, accession):
    return f"/patients/{studies_of(site, accession)[0].patient_id}/lesions"


def sizes(site, accession, caller=ADMIN):
    lesions = client_of(site, caller).get(f"/v1{url_of(site, accession)}").json()["lesions"]
    return [[point["size_mm"] for point in lesion["points"]] for lesion in lesions]


def grown(site, of, caller=ADMIN, **growth):
    filters = {"growth": growth, "patient_id": studies_of(site, of)[0].patient_id}
    return [
        hit["study_id"] for hit in client_of(site, caller).post("/v1/search", json={"filters": filters}).json()["hits"]
    ]


def test_the_api_gives_growth_and_sentences_and_is_audited(site):
    nodule, cyst = client_of(site, READER).get(f"/v1{url_of(site, 'A1')}").json()["lesions"]
    assert (nodule["label_en"], nodule["label_zh"]) == ("nodule · right upper lobe", "结节 · 右上叶")
    assert [nodule["change"][key] for key in ("days", "mm", "percent", "doubling_days")] == [300, 6, 100, 100]
    assert [point["sentence"] for point in nodule["points"]] == [RUL(6), "右肺上叶结节，直径约12mm。"]
    assert (cyst["change"]["verdict"], cyst["change"]["doubling_days"]) == ("within_error", None)
    assert set(entries(site, action="lesions")[0].studies) == {
        id_of(site, "A1"),
        id_of(site, "A3"),
    }


def test_a_study_of_another_department_neither_shows_nor_decides(site):
    assert sizes(site, "A1") == [[6, 11, 12], [20, 20]]
    assert sizes(site, "A1", NEURO) == [[11]]
    assert grown(site, "A1") == [id_of(site, "A3"), id_of(site, "A2")]
    assert (grown(site, "A1", READER), grown(site, "A1", NEURO)) == ([id_of(site, "A3")], [])
    load(site, report("B1", "MRN200", 300, RUL(6)), report("B3", "MRN200", 100, RUL(9)))
    load(site, report("B2", "MRN200", 200, f"{RUL(4)} {RUL(7)}", department="neuro"))
    assert (grown(site, "B1", READER), grown(site, "B1")) == ([id_of(site, "B3")], [])
    outsider = client_of(site, Caller("ola", Role.READER, ("body",)))
    for url in (url_of(site, "A1"), "/patients/P-NONE/lesions", "/patients/%00/lesions"):
        assert outsider.get(f"/v1{url}").json() == {"detail": "There is no such patient."}


@pytest.mark.parametrize(
    ("growth", "members"),
    [
        ({"finding": "肺结节"}, ["A3", "A2"]),
        ({"finding": "liver cyst"}, []),
        ({"finding": "left lung nodule"}, []),
        ({"min_mm": 6}, ["A3"]),
        ({"min_percent": 101}, []),
        ({"max_doubling_days": 60}, ["A2"]),
        ({"within_months": 6}, ["A2"]),
    ],
)
def test_a_cohort_asks_for_measured_growth(site, growth, members):
    assert grown(site, "A1", **growth) == [id_of(site, each) for each in members]
    request = SearchRequest(filters={"growth": growth})
    assert search_form.of_request(request).request().filters == request.filters


def test_a_member_quotes_both_measurements_in_the_answer_the_export_and_the_builder(site):
    client, query = client_of(site, READER), {"filters": {"growth": {"min_mm": 6}}}
    (hit,) = client.post("/v1/search", json=query).json()["hits"]
    assert [(each["field"], each["size_mm"]) for each in hit["reasons"]] == [
        ("growth.finding", 12),
        ("growth.earlier", 6),
    ]
    (row,) = csv.DictReader(io.StringIO(client.post("/v1/export", json=query).content.decode("utf-8-sig")))
    assert (row["size_mm"], row["sentence_2"], row["other_study_id_2"]) == ("12.0", RUL(6), id_of(site, "A1"))
    refused = client.post("/v1/search", json={"filters": {"growth": {"min_mm": 1}}})
    assert (refused.status_code, refused.json()["detail"][0]["loc"][-1]) == (422, "min_mm")
    tally = post(browser_of(site, READER), "/cohorts/count", **{"growth.finding": "nodule", "growth.min_mm": "6"})
    assert "1 study" in tally.text


def test_each_point_of_the_curve_opens_its_sentence(site):
    browser = browser_of(site, READER)
    page = browser.get(url_of(site, "A1")).text
    links = re.findall(r'<a href="(/studies/[^"#]+)#([^"]+)" aria-label', page)
    assert len(links) == 4
    assert id_of(site, "A2") not in page
    study = browser.get(links[0][0]).text
    assert RUL(6) in re.search(f'id="{links[0][1]}".*</section>', study)[0]
    assert "6 → 12 mm" in study


def test_lesions_follow_a_merge_a_correction_a_withdrawal_and_an_erasure(site):
    load(site, report("C2", "MRN302", 100, RUL(9)), report("C1", "MRN301", 300, RUL(5)))
    assert (sizes(site, "C1"), grown(site, "C2")) == ([[5]], [])
    old_urls = [url_of(site, each) for each in ("C1", "C2")]
    load(site, feed.merge("MRN301", "MRN302"))
    assert (sizes(site, "C1"), grown(site, "C2")) == ([[5, 9]], [id_of(site, "C2")])
    assert len({client_of(site, ADMIN).get(f"/v1{url}").text for url in old_urls}) == 1
    load(site, report("C1", "MRN302", 300, RUL(8), status="corrected"))
    assert (sizes(site, "C1"), grown(site, "C2")) == ([[8, 9]], [])
    ids = [id_of(site, "C1"), id_of(site, "C2")]
    load(site, report("C1", "MRN302", 300, RUL(8), status="cancelled"))
    assert sizes(site, "C2") == [[9]]
    patient_id = studies_of(site, "C2")[0].patient_id
    with site.ledger.write() as db:
        purge.erase_patients(site.vault, db, [patient_id])
        assert not db.execute(select(sightings).where(sightings.c.study_id.in_(ids))).all()


def test_a_report_that_waits_to_be_read_again_is_on_the_timeline_and_makes_a_cohort_incomplete(site):
    load(site, report("D1", "MRN400", 300, RUL(5)), report("D2", "MRN400", 100, RUL(6)))
    old = id_of(site, "D1")
    with site.ledger.write() as db:
        db.execute(sightings.delete().where(sightings.c.study_id == old))
        db.execute(studies.update().where(studies.c.id == old).values(rules="0/0"))
    assert sizes(site, "D1") == [[5, 6]]
    answer = client_of(site, ADMIN).post("/v1/search", json={"filters": {"growth": {}}}).json()
    assert [notice["code"] for notice in answer["notices"]] == ["incomplete"]
