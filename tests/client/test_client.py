"""The client against a real server on loopback."""

import io
import json
import pickle
import warnings
from datetime import date
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pydicom
import pytest

import radkin_client as rk
from radkin_client import listing, transport
from schemas.api.access import Caller, Role
from tests.client.serving import served
from tests.feed import ADMIN, dicom, ingest, picture, row, send
from tests.language_models import serving, work
from tests.search_api.callers import NO_STUDY, READER, entries, token_of
from tests.services.worklists.reports import load

pytestmark = pytest.mark.filterwarnings("error::radkin_client.RadkinWarning")

EFFUSION = "Small left pleural effusion."
NODULE = "A 9 mm nodule in the right lung. No pneumothorax. Follow-up CT in 3 months is recommended."


def report(number, text=EFFUSION, **columns):
    return row(f"ACC{1000 + number}", f"MRN{5000 + number}", text, **columns)


@pytest.fixture(scope="module")
def model():
    with serving() as model:
        yield model


@pytest.fixture(scope="module")
def site(open_site, model):
    with open_site(quiet_seconds=0, llm_url=model.url, llm_model="stand-in") as site:
        effusions = [report(n, study_date=f"2024-{n % 2 + 1:02}-10", modality="CR") for n in range(10, 120)]
        others = report(1, NODULE), report(2, "A displaced fracture of a rib."), report(3, department="neuro")
        load(site, dicom(), *others, *effusions)
        yield site


@pytest.fixture(scope="module")
def url(site):
    with served(site) as url:
        yield url


@pytest.fixture(scope="module")
def client(site, url):
    with rk.Client(url, token_of(site, READER)) as client:
        yield client


def ids(hits):
    return [hit.study_id for hit in hits]


def test_a_cohort_yields_every_hit_however_its_filters_are_written(client):
    cohort = client.cohort(findings={"present": ["pleural effusion"]}, modalities=["CR"])
    assert (cohort.total, cohort.patients, repr(cohort)) == (110, 110, "<Hits: 110 studies of 110 patients>")
    assert len(set(ids(cohort))) == len(cohort) == 110
    assert ids(client.cohort(present="胸腔积液", not_affirmed=("pneumothorax",), sex=None)) == ids(cohort)
    frame = cohort.to_frame()
    rest = client.cohort(present={"pleural effusion"}, except_studies=frame.study_id[1:], date_from=date(2024, 1, 1))
    assert ids(rest) == ids(cohort[:1])
    assert client.cohort(departments=pd.Series(["chest"]), except_studies=cohort).total == 2
    assert not client.cohort(present="nodule", followed_by={"present": "nodule", "within_months": np.int64(3)})
    with pytest.raises(TypeError, match="`present` is given both"):
        client.cohort(present="nodule", findings={"present": ["mass"]})


def test_a_hit_is_read_by_attribute_by_key_and_as_a_row(client):
    (hit,) = cohort = client.cohort(present="lung nodule", negated="pneumothorax")
    assert hit.study_id == hit["study_id"] == dict(hit)["study_id"] == hit.get("study_id")
    assert ("age" in hit, "name" in hit, hit.get("name"), hit["reasons"][0].size_mm) == (True, False, None, 9)
    assert isinstance(hit.study_date, date)
    assert pickle.loads(pickle.dumps(hit)) == hit == rk.Hit(**json.loads(hit.model_dump_json()))
    frame, empty = cohort.to_frame(), client.cohort(present="stroke").to_frame()
    assert (list(frame), len(empty)) == (list(empty), 0)
    assert (frame.study_date.dt.year[0], frame.age.dtype, frame.reasons[0][0]["side"]) == (2024, "Int64", "right")
    assert list(pd.DataFrame(cohort).study_id) == [hit.study_id]
    assert cohort.reasons().query("phrase == 'lung nodule'").size_mm.max() == 9


def test_counts_are_a_table_of_rates(client):
    counts = client.counts("month", present="pleural effusion")
    assert (counts.studies, counts.of) == (110, 112)
    assert counts.to_frame().set_index("key").rate.to_dict() == {"2024-01": 1, "2024-02": 1, "2024-03": 0}


@pytest.mark.parametrize("call", ["cohort", "counts", "export"])
def test_notices_and_words_that_matched_as_text_reach_the_user(client, tmp_path, call):
    file = [tmp_path / "a.csv"] if call == "export" else []
    with pytest.warns(rk.RadkinWarning) as told:
        answer = getattr(client, call)(*file, present="frobulated nodule", date_from="2024-01-15")
    assert [each.message.code for each in told] == ["widened", "as_text"]
    assert "“frobulated”" in str(told[1].message)
    assert file or [notice.text for notice in answer.notices] == [str(each.message) for each in told]


def test_key_images_are_deidentified_datasets_and_their_reading_is_audited(client, site):
    (hit,) = client.cohort(modalities="CT")
    (image,) = client.key_images(hit)
    assert np.array_equal(image.pixel_array, picture(1))
    assert image.PatientID == hit.patient_id
    assert not [each for each in ("Quorvex", "MRN5001", "ACC1001") if each in str(image)]
    assert entries(site)[-1].action == "image"
    assert client.key_images(next(client.cohort(present="fracture")).study_id) == []


def test_an_export_is_saved_whole(client, tmp_path):
    assert len(pd.read_csv(client.export(tmp_path / "a.csv", present="pleural effusion"))) == 110
    with ZipFile(client.export(tmp_path / "a.zip", modalities="CT")) as archive:
        image, manifest = archive.namelist()
        assert (pydicom.dcmread(io.BytesIO(archive.read(image))).Rows, manifest) == (128, "manifest.csv")
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        client.export(tmp_path / "a.xlsx", modalities="CT")


def test_a_follow_up_is_listed_closed_and_reopened(client):
    (entry,) = worklist = client.follow_ups.list("all")
    assert (entry.modality, entry.months, client.study(entry.study).follow_up[0].id) == ("CT", 3, entry.id)
    assert worklist.to_frame()[["study_id", "study_modality"]].values.tolist() == [[entry.study.study_id, "CT"]]
    assert list(client.follow_ups.list("done").to_frame()) == list(worklist.to_frame())
    client.follow_ups.close(entry.id, "Moved away.")
    assert client.follow_ups.list("closed")[0].closed.reason == "Moved away."
    client.follow_ups.reopen(entry.id)
    assert client.follow_ups.summary().closed == 0


def test_a_cohort_is_kept_in_a_collection(client, tmp_path):
    collections, cohort = client.collections, client.cohort(present="pleural effusion")
    made = collections.create("Effusions", tags=["pleura"])
    assert [collections.add(made.id, each) for each in (cohort[0], cohort, [])] == [1, 109, 0]
    collections.annotate(made.id, cohort[1], "Loculated?", tags=["odd"])
    collections.remove(made.id, cohort[0])
    assert list(collections.members(made.id).to_frame().study_id) == ids(cohort[1:])
    assert [member.note for member in collections.members(made.id, "odd")] == ["Loculated?"]
    assert len(pd.read_csv(collections.export(made.id, tmp_path / "a.csv"))) == 109
    collections.describe(made, about="Small ones.")
    with pytest.raises(rk.Conflict):
        collections.describe(made, "Renamed")
    assert [(each.name, each.about) for each in collections.list("pleura")] == [("Effusions", "Small ones.")]
    collections.delete(made.id)
    assert collections.list() == []


def test_questions_are_asked_and_their_answers_filter_a_cohort(client, site, tmp_path):
    warnings.simplefilter("ignore", rk.RadkinWarning)
    asking = client.questionnaires
    made = asking.create("Ribs", "Is the fracture displaced?", not_affirmed="nodule", date_from="2024-02-01")
    with pytest.raises(TimeoutError, match="0 of 56 reports"):
        asking.wait(made.id, timeout=0)
    work(site, made.id)
    assert asking.wait(made.id).state == "tried"
    asking.steer(made.id, "start")
    work(site, made.id)
    assert asking.get(made.id).questions[0].counts["yes"] == 1
    with pytest.warns(rk.RadkinWarning, match="stand-in"):
        frame = asking.answers(made.id).to_frame()
    assert frame.answer_1_status.value_counts().to_dict() == {"not_stated": 55, "answered": 1}
    (hit,) = client.cohort(answers=[{"questionnaire": made.id, "question": 1, "values": "yes"}])
    assert [hit.study_id] == list(frame.query("answer_1 == 'yes'").study_id)
    assert len(pd.read_csv(asking.export(made.id, tmp_path / "a.csv"))) == 56
    asking.delete(made.id)
    assert asking.list() == []


def test_an_error_says_what_is_wrong(client, url):
    with pytest.raises(
        rk.InvalidRequest, match=r"filters\.modality: Radkin has no such field\. \(HTTP 422, request \w"
    ):
        client.cohort(modality="CT")
    with pytest.raises(rk.InvalidRequest, match=r"filters\.age_max: The lowest age is above the highest\. \("):
        client.counts(age_min=50, age_max=40)
    with pytest.raises(rk.NotFound, match="no such study"):
        client.study(NO_STUDY)
    with pytest.raises(rk.Forbidden):
        client.call("GET", "/v1/status")
    with rk.Client(url, "wrong") as stranger, pytest.raises(rk.Unauthorized, match="token"):
        stranger.counts()


def test_a_cohort_keeps_its_members_while_the_feed_goes_on(new_site, monkeypatch):
    monkeypatch.setattr(listing, "PAGE", 4)
    site = new_site(quiet_seconds=0)
    load(site, *(report(n, study_date=f"2023-{12 - n:02}-10") for n in range(12)))
    with served(site) as url, rk.Client(url, token_of(site, READER)) as client:
        before, found = ids(client.cohort(present="pleural effusion")), []
        with pytest.warns(rk.RadkinWarning, match="changed while it was read"):
            for hit in client.cohort(present="pleural effusion"):
                found.append(hit.study_id)
                if len(found) == 4:
                    load(
                        site,
                        *(report(n, "Clear.", study_date=f"2023-{12 - n:02}-10", status="corrected") for n in (0, 1)),
                    )
                elif len(found) == 7:
                    load(site, report(20), report(21), report(22))
        assert [each for each in found if each in before] == before
        assert len(set(found)) == len(found)
        send(site, report(23))
        with pytest.warns(rk.RadkinWarning, match="may be incomplete"):
            assert client.cohort(present="pleural effusion").total == 13


def test_the_servers_rate_limit_is_waited_out(new_site, monkeypatch):
    site, waits = new_site(requests_per_minute=1), []
    monkeypatch.setattr(transport, "sleep", waits.append)
    monkeypatch.setattr("search_api.middleware.rate_limit.monotonic", lambda: sum(waits))
    with served(site) as url, rk.Client(url, token_of(site, Caller("hasty", Role.READER))) as client:
        assert [client.collections.create(name).name for name in "ab"] == ["a", "b"]
        assert (waits, len(client.collections.list())) == ([60, 60], 2)


@pytest.mark.slow
def test_searches_by_text_by_study_and_by_image(new_site, monkeypatch, tmp_path):
    monkeypatch.setattr(listing, "PAGE", 3)
    site = new_site()
    ingest(site, dicom(), dicom("ACC1002", "MRN5002", seed=2), report(1, NODULE), *(report(n) for n in range(2, 10)))
    (file := tmp_path / "slice.dcm").write_bytes(dicom(seed=2))
    with served(site) as url, rk.Client(url, token_of(site, ADMIN)) as client:
        whole = client.call("POST", "/v1/search", {"text": "胸腔积液"})["hits"]
        assert ids(client.search("胸腔积液", limit=7)) == [hit["study_id"] for hit in whole][:7]
        assert len(client.search("胸腔积液", limit=1000)) == len(whole) == 8
        with pytest.warns(rk.RadkinWarning, match="were not searched: 7"):
            (hit,) = typed = client.search("pleural effusion on CT")
        assert typed.typed_filters[0].filters["modalities"] == ["CT"]
        for images in (file, file.read_bytes(), client.key_images(hit), pydicom.dcmread(file)):
            assert client.search(images=images, modalities="CT")[0].study_id == hit.study_id
        assert hit.study_id not in ids(client.search(like=hit))
        with pytest.warns(rk.RadkinWarning, match="“pnuemothorax” was read as “pneumothorax”"):
            client.search("pnuemothorax")
