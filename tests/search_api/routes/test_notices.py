"""Answers say what was asked, and when they may be incomplete: in the API, in exports and on the command line."""

import csv
import io
from dataclasses import replace
from datetime import date
from zipfile import ZipFile

import pytest

from radkin.output.hits import print_response
from schemas.api.access import Role
from schemas.api.search import SearchResponse
from services.search import candidates, fusion
from stores.ledger.index import versions
from stores.ledger.queue import jobs
from stores.ledger.queue.payloads import IndexStudy
from stores.ledger.queue.tables import jobs as jobs_table
from tests.feed import ADMIN, catch_up, ingest, row, send, table
from tests.search_api.routes.test_search import client_of

LAST_YEAR = f"{date.today().year - 1}-07-01"
PEOPLE = [("CT", "F", 70, LAST_YEAR), ("CT", "F", 50, LAST_YEAR), ("CT", "M", 70, LAST_YEAR)]
PEOPLE += [("MR", "F", 70, LAST_YEAR), ("CT", "F", 70, "2019-07-01")]


@pytest.fixture(scope="module")
def site(open_site):
    rows = (
        row(f"ACC{n}", f"MRN{n}", modality=modality, sex=sex, age=age, study_date=day)
        for n, (modality, sex, age, day) in enumerate(PEOPLE)
    )
    with open_site() as site:
        ingest(site, table(*rows, row("ACC9", "MRN9", "Ultrasound shows gallstones.", department="plain")))
        yield site


@pytest.fixture(scope="module")
def client(site):
    return client_of(site, ADMIN)


def answer(client, **request):
    return client.post("/v1/search", json=request).raise_for_status().json()


def codes(client, **request):
    return [notice["code"] for notice in answer(client, **request)["notices"]]


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_a_partial_index_is_owned_up_to_everywhere(site, client, capsys):
    whole = answer(client, text="effusion")
    assert (len(whole["hits"]), whole["notices"], whole["note"]) == (5, [], None)
    with site.ledger.write() as db:
        versions.mark_lost(db, site.live_version().id, [hit["study_id"] for hit in whole["hits"][:3]], 0)
    partial = answer(client, text="effusion")
    assert len(partial["hits"]) == 2
    assert "may be incomplete" in partial["note"]
    print_response(SearchResponse(**partial))
    assert partial["note"] in capsys.readouterr().err
    as_csv, as_zip = (client.post(f"/v1/export?format={kind}", json={"text": "effusion"}) for kind in ("csv", "zip"))
    for content in (as_csv.content, ZipFile(io.BytesIO(as_zip.content)).read("manifest.csv")):
        assert [each["notices"] for each in rows_of(content)] == [partial["note"]] * 2
    assert as_csv.headers["radkin-notices"] == "incomplete"
    assert as_csv.headers["content-disposition"].endswith('-incomplete.csv"')
    assert codes(client, filters={"findings": {"present": ["effusion"]}}) == []

    indexing = jobs_table.update().where(jobs_table.c.kind == jobs.Kind.INDEX)
    with site.ledger.write() as db:
        db.execute(indexing.values(failure="It failed."))
    assert "could not be indexed" in answer(client, text="effusion")["note"]
    with site.ledger.write() as db:
        db.execute(indexing.values(failure=None))
    catch_up(site)
    assert answer(client, text="effusion") == whole


@pytest.mark.parametrize("failure", [None, "It failed."])
def test_work_on_another_index_version_leaves_the_answer_whole(site, client, failure):
    of_standby = [IndexStudy(site.live_version().id + 10, "a-study")]
    with site.ledger.write() as db:
        jobs.enqueue(db, jobs.Kind.INDEX, of_standby)
        db.execute(jobs_table.update().where(jobs_table.c.kind == jobs.Kind.INDEX).values(failure=failure))
    found = codes(client, text="effusion")
    with site.ledger.write() as db:
        jobs.cancel(db, jobs.Kind.INDEX, of_standby)
    assert found == []


def test_files_that_wait_make_a_count_incomplete(site, client):
    send(site, row("ACC8", "MRN8", "Hepatic cyst."))
    assert codes(client, filters={"findings": {"present": ["cyst"]}}) == codes(client, text="cyst") == ["incomplete"]
    catch_up(site)
    assert codes(client, text="cyst") == []


def test_a_search_that_stops_early_says_so(client, monkeypatch):
    monkeypatch.setattr(fusion, "_DEPTHS", (1,))
    for name in ("_SPARSE_ROWS", "_MAX_ROWS"):
        monkeypatch.setattr(candidates, name, 2)
    assert codes(client, text='"pleural left"') == ["incomplete"]


@pytest.mark.parametrize("asked", [{"text": "effusion"}, {"filters": {"findings": {"present": ["effusion"]}}}])
def test_an_export_that_ends_at_its_limit_says_so(client, asked):
    exports = (client.post("/v1/export", json=asked | {"limit": limit}) for limit in (4, 6))
    assert [each.headers["radkin-notices"] for each in exports] == ["cut", ""]


@pytest.mark.parametrize("text", ["effusion, CT, women over 60, last year", "去年60岁以上女性的胸腔积液CT"])
def test_typed_filters_narrow_a_search_and_are_shown(client, text, capsys):
    found = answer(client, text=text)
    assert [(hit["modality"], hit["sex"], hit["age"], hit["exam_month"]) for hit in found["hits"]] == [
        ("CT", "F", 70, LAST_YEAR[:7])
    ]
    assert {each["kind"] for each in found["typed_filters"]} == {"modality", "sex", "age", "period"}
    assert [text[each["start"] : each["end"]] for each in found["understood"]] in (["effusion"], ["胸腔积液"])
    assert len(rows_of(client.post("/v1/export", json={"text": text}).content)) == 1
    print_response(SearchResponse(**found))
    assert "sex F" in capsys.readouterr().out
    as_words = answer(client, text="effusion, CT", typed_filters=False)
    assert (len(as_words["hits"]), as_words["typed_filters"]) == (5, [])


def test_typed_filters_alone_are_counted_and_may_not_contradict(client):
    assert answer(client, text="CT, women")["total"] == 3
    assert answer(client, text="CT or MRI, women", filters={"modalities": ["mri"]})["total"] == 1
    assert codes(client, text="effusion, yesterday") == ["widened"]
    for filters in ({"sex": "M"}, {"modalities": ["MR"]}, {"age_max": 40}):
        refused = client.post("/v1/search", json={"text": "CT, women over 60", "filters": filters})
        assert (refused.status_code, "contradict" in refused.text) == (422, True)


def test_a_typed_filter_counts_the_studies_that_lack_its_detail(site, client):
    found = answer(client, text="gallstones on ultrasound")
    with site.ledger.read() as db:
        without_modality = db.exec_driver_sql("SELECT count(*) FROM studies").scalar() - len(PEOPLE)
    assert (found["hits"], found["note"].rpartition(" ")[2]) == ([], f"{without_modality}.")
    for text in ("effusion, CT", "CT"):
        assert client.post("/v1/export", json={"text": text}).headers["radkin-notices"] == "unrecorded"


def test_a_fact_that_the_readers_studies_lack_stays_a_word(site):
    reader = client_of(site, replace(ADMIN, name="plain", role=Role.READER, departments=("plain",)))
    found = answer(reader, text="gallstones on ultrasound")
    assert (len(found["hits"]), found["typed_filters"]) == (1, [])
