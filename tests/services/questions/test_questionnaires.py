"""Questionnaires through the API, with a stand-in for the model."""

import csv
import io
import json
import threading
import time
from dataclasses import replace

import pytest
from sqlalchemy import text

from ingest import study_states
from radkin import doctor
from schemas.api.access import Caller, Role
from services.access import tokens
from services.research import saved_searches
from stores.ledger.queue import jobs
from tests.feed import ADMIN, dicom, ingest, row, send, studies_of, table
from tests.language_models import read_plainly, reply, serving, work
from tests.search_api.callers import READER, client_of, entries
from tests.services.worklists.reports import load
from workers.runner import run_batch

DISPLACED = {"text": "Is the fracture displaced?"}
AXIS = {"text": "What is the largest node's short axis, in mm?", "kind": "number"}
CHEST = {"departments": ["chest"]}
YES, NO, SILENT = "A displaced fracture of a rib.", "A nondisplaced fracture of a rib.", "The lungs are clear."


@pytest.fixture
def model():
    with serving() as model:
        yield model


@pytest.fixture
def site(new_site, model):
    return new_site(quiet_seconds=0, llm_url=model.url, llm_model="stand-in", llm_concurrency=2)


def report(number, findings, **columns):
    return row(f"ACC{1000 + number}", f"MRN{5000 + number}", report_text=f"FINDINGS: {findings}", **columns)


def fill(site, *texts):
    load(site, *(report(number, each) for number, each in enumerate(texts)))


class Asking:
    def __init__(self, site, *questions, caller=READER, **source):
        self.site, self.client = site, client_of(site, caller)
        body = {"name": "Ribs", "questions": questions or [DISPLACED], **(source or {"filters": CHEST})}
        made = self.client.post("/v1/questionnaires", json=body)
        assert made.status_code == 201, made.text
        self.id = made.json()["id"]
        self.url = f"/v1/questionnaires/{self.id}"

    def view(self):
        return self.client.get(self.url).json()

    def worked(self):
        work(self.site, self.id)
        return self.view()

    def steer(self, action):
        return self.client.post(f"{self.url}/steer", json={"action": action})

    def answers(self):
        return {hit["findings"]: hit["answers"] for hit in self.client.get(f"{self.url}/answers").json()["hits"]}

    def filters(self, **condition):
        return {"answers": [{"questionnaire": self.id, **condition}]}

    def search(self, **condition):
        return self.client.post("/v1/search", json={"filters": self.filters(**condition)})


def stored(site):
    with site.ledger.read() as db:
        return [db.scalar(text(f"SELECT count(*) FROM {name}")) for name in ("model_answers", "questioned")]


def test_a_trial_comes_first_and_its_answers_filter_are_sampled_and_exported(new_site, size, model):
    site = new_site(quiet_seconds=0, llm_url=model.url, llm_model="stand-in", **size)
    fill(site, *(f"{(YES, NO, SILENT)[n % 3]} A node of {n + 1} mm." for n in range(24)))
    asking = Asking(site, DISPLACED, AXIS)
    assert asking.steer("start").status_code == 409
    tried = asking.worked()
    assert (tried["state"], tried["reports"], tried["reports_done"], len(model.asked)) == ("tried", 24, 20, 40)
    assert tried["seconds_left"] > 0
    assert [notice["code"] for notice in asking.search(question=1).json()["notices"]] == ["model", "unanswered"]

    assert asking.steer("start").json()["state"] == "running"
    done = asking.worked()
    assert (done["state"], done["seconds_left"], len(model.asked)) == ("done", 0, 48)
    assert (done["questions"][0]["values"], done["questions"][0]["not_stated"]) == ({"yes": 8, "no": 8}, 8)
    conditions = [({"values": ["Yes"]}, 8), ({"values": ["no", "not stated"]}, 16), ({}, 24)]
    assert [asking.search(question=1, **each).json()["total"] for each, _ in conditions] == [n for _, n in conditions]
    (hit,) = asking.search(question=2, at_least=6.5, at_most=7).json()["hits"]
    (answer,) = hit["answers"]
    assert (answer["value"], answer["sentence"], answer["model"]) == (7, "A node of 7 mm.", "stand-in")
    for faulty in ({"question": 3}, {"question": 1, "values": ["maybe"]}, {"question": 1, "at_least": 1}):
        assert asking.search(**faulty).status_code == 422
    counted = asking.client.post("/v1/counts", json={"filters": asking.filters(question=1, values=["no"])}).json()
    assert (counted["studies"], counted["notices"][0]["code"]) == (8, "model")

    sample = asking.client.post("/v1/samples", json={"filters": asking.filters(question=1), "size": 4}).json()
    for number, member in enumerate(sample["members"]):
        assert member["study"]["answers"][0]["text"] == DISPLACED["text"]
        marked = f"/v1/samples/{sample['id']}/studies/{member['study']['study_id']}"
        asking.client.put(marked, json={"right": number > 0})
    assert asking.client.get(f"/v1/samples/{sample['id']}").json()["precision"]["value"] == 0.75

    rows = list(csv.DictReader(io.StringIO(asking.client.get(f"{asking.url}/export").content.decode("utf-8-sig"))))
    assert sorted(float(each["model_answer_2"]) for each in rows) == list(range(1, 25))
    assert {(each["model_answer_1"], each["answer_sentence_1"], each["model_1"]) for each in rows} == {
        ("yes", YES, "stand-in"),
        ("no", NO, "stand-in"),
        ("", "", "stand-in"),
    }


def test_nothing_is_asked_twice_but_of_another_model(site, model):
    fill(site, YES, YES, NO)
    first = Asking(site)
    assert first.worked()["questions"][0]["values"] == {"yes": 2, "no": 1}
    first.client.delete(first.url)
    assert Asking(site, AXIS, DISPLACED).worked()["state"] == "done"
    assert len(model.asked) == len(set(model.asked)) == 4

    unfinished = Asking(site, {"text": "Is it healed?"})
    site.settings = site.settings.model_copy(update={"llm_model": "another"})
    assert "no longer uses the model stand-in" in unfinished.worked()["waiting_for"]
    assert Asking(site).worked()["model"] == "another"
    assert len(model.asked) == 6


def test_no_planted_identifier_reaches_the_server_or_the_audit(site, model):
    planted = ["Quorvex", "Halmira", "MRN5000", "ACC1000", "13800138000", "欧阳澜", "Brantwick", "2024-03-01"]
    load(
        site,
        report(0, f"Halmira Quorvex, MRN5000, ACC1000, seen 2024-03-01. {YES} Discussed with Dr. Brantwick."),
        report(1, "患者欧阳澜，电话13800138000。左侧肋骨骨折。", patient_name="欧阳澜"),
    )
    question = {"text": "Did Dr. Brantwick call 13800138000?", "kind": "choice", "choices": ["Mr. Quorvex did", "No"]}
    view = Asking(site, DISPLACED, question).worked()
    sent = json.dumps([model.requests, view, [entry.asked for entry in entries(site)]], ensure_ascii=False)
    ids = [each for study in studies_of(site, "ACC1000") for each in (study.study_id, study.patient_id)]
    assert "左侧肋骨骨折" in sent and YES in sent
    assert not [each for each in planted + ids if each in sent]
    (entry,) = entries(site, action="ask model")
    assert (entry.caller, len(entry.studies), entry.asked) == ("rui", 2, {"model": "stand-in"})


def test_an_unsupported_or_failed_answer_is_shown_and_not_counted(site, model):
    fill(site, YES, NO, SILENT)
    replies = {YES: reply("yes", "The fracture is displaced."), NO: "Certainly!", SILENT: reply("not stated")}
    model.read = lambda report, _: replies[report.removeprefix("FINDINGS: ")]
    asking = Asking(site)
    (tally,) = asking.worked()["questions"]
    assert (tally["answered"], tally["unsupported"], tally["failed"], tally["not_stated"]) == (0, 1, 1, 1)
    assert [asking.answers()[YES][0][name] for name in ("status", "value")] == ["unsupported", None]
    found = asking.search(question=1).json()
    assert (found["total"], found["notices"][-1]["text"][-2:]) == (1, "2.")

    model.reset()
    asking.steer("retry")
    assert asking.worked()["questions"][0]["values"] == {"yes": 0, "no": 1}
    assert len(model.asked) == 1


def test_a_models_text_stays_text_in_a_spreadsheet(site, model):
    fill(site, YES)
    model.read = lambda _, question: reply(-3 if "axis" in question else "=SUM(A1) 100%", YES)
    asking = Asking(site, {"text": "=Which bone?", "kind": "text"}, AXIS)
    asking.worked()
    (cells,) = csv.DictReader(io.StringIO(asking.client.get(f"{asking.url}/export").text))
    assert (cells["question_1"], cells["model_answer_1"]) == ("'=Which bone?", "'=SUM(A1) 100%")
    assert cells["model_answer_2"] == "-3.0"
    assert [asking.search(question=1, values=[part]).json()["total"] for part in ("sum(", "s%1")] == [1, 0]


def test_the_job_waits_out_an_outage_and_uses_up_no_attempt(site, model):
    fill(site, YES, NO)
    asking, model.outage = Asking(site), (429, {}, {"Retry-After": "600"})
    for _ in range(jobs.MAX_ATTEMPTS + 1):
        view = asking.worked()
    assert (view["state"], view["reports_done"]) == ("trial", 0)
    assert "429" in view["waiting_for"]
    assert len(entries(site, action="ask model")) == 1
    with site.ledger.read() as db:
        assert db.scalar(text("SELECT due_at FROM jobs WHERE kind = 'ask'")) > time.time() + 300
    model.outage = None
    view = asking.worked()
    assert (view["state"], view["waiting_for"], view["questions"][0]["failed"]) == ("done", None, 0)


def test_pause_and_cancel_stop_the_asking_and_a_crash_loses_no_answer(site, model):
    fill(site, YES)
    asking = Asking(site, DISPLACED, AXIS)
    model.read = lambda *given: asking.steer("pause") and read_plainly(*given)
    assert (asking.worked()["state"], len(model.asked)) == ("paused", 1)
    model.read = read_plainly
    asking.steer("resume")
    with site.ledger.write() as db:
        assert jobs.lease(db, jobs.Kind.ASK, 1, seconds=-1)
    assert (asking.worked()["state"], len(model.asked)) == ("done", 2)

    other = Asking(site, {"text": "Is it healed?"})
    other.steer("cancel")
    assert (other.worked()["state"], other.steer("resume").status_code, len(model.asked)) == ("cancelled", 409, 2)


def test_ingest_goes_on_while_the_model_works_and_a_late_answer_undoes_no_correction(site, model):
    fill(site, YES)
    asking, busy, released = Asking(site), threading.Event(), threading.Event()
    model.read = lambda *given: busy.set() or (released.wait(60) and read_plainly(*given))
    worker = threading.Thread(target=run_batch, args=(site, jobs.Kind.ASK))
    worker.start()
    assert busy.wait(60)
    load(site, report(0, NO, status="corrected"))
    released.set()
    worker.join()
    assert stored(site) == [0, 1]
    assert asking.worked()["questions"][0]["values"] == {"yes": 0, "no": 1}


def test_answers_follow_a_correction_a_pairing_a_withdrawal_and_an_erasure(site, model):
    fill(site, YES, NO, SILENT)
    asking = Asking(site)
    asking.worked()
    load(site, report(0, f"No change. {NO}", status="corrected"))
    assert asking.search(question=1, values=["yes"]).json()["total"] == 0
    work(site)
    assert asking.view()["questions"][0]["values"] == {"yes": 0, "no": 2}

    (alone,) = studies_of(site, "ACC1001")
    load(site, dicom("ACC1001", "MRN5001"))
    (paired,) = studies_of(site, "ACC1001")
    with site.ledger.write() as db:
        db.execute(text("DELETE FROM jobs WHERE kind = 'index'"))
        study_states.supersede_absorbed(db, [paired.study_id], time.time())
    work(site)
    assert alone.study_id != paired.study_id
    assert paired.study_id in [hit["study_id"] for hit in asking.search(question=1, values=["no"]).json()["hits"]]
    assert (asking.view()["state"], stored(site), len(model.asked)) == ("done", [3, 3], 4)

    load(site, report(2, SILENT, status="cancelled"))
    assert (asking.view()["reports"], stored(site)[0]) == (2, 2)
    with site.ledger.write() as db:
        study_states.purge(db, [paired.study_id])
    assert stored(site) == [1, 2]


def test_scope_holds_when_asking_and_when_reading(site, model):
    load(site, report(0, YES), report(1, NO, department="neuro"), report(2, SILENT, department="heart"))
    asking = Asking(site, caller=replace(READER, departments=("chest", "neuro")), filters={"date_from": "2020-01-01"})
    assert asking.worked()["reports"] == len(model.asked) == 2
    asking.client = client_of(site, replace(READER, account_id=asking.view()["owner"]))
    assert (asking.view()["questions"][0]["values"], list(asking.answers())) == ({"yes": 1, "no": 0}, [YES])
    assert NO not in asking.client.get(f"{asking.url}/export").text
    assert len(entries(site, action="read answers")[0].studies) == 1

    asking.client = client_of(site, Caller("another", Role.READER, ("chest",)))
    assert (asking.client.get(asking.url).status_code, asking.steer("pause").status_code) == (404, 404)
    assert (asking.search().status_code, asking.client.get("/v1/questionnaires").json()) == (422, [])


def test_a_report_outside_the_owners_departments_of_today_is_not_asked(site, model):
    load(site, report(0, YES), report(1, NO), report(2, SILENT, department="neuro"))
    asking = Asking(site, caller=replace(READER, departments=("chest", "neuro")), filters={"date_from": "2020-01-01"})
    tokens.revoke(site, ADMIN, "rui")
    asking.client = client_of(site, replace(READER, account_id="rui"))
    load(site, report(1, NO, department="heart", status="corrected"))
    view = asking.worked()
    assert (view["state"], view["waiting_for"]) == ("done", None)
    assert [text for text, _ in model.asked] == [f"FINDINGS: {YES}"]
    assert "owner's departments" in client_of(site, ADMIN).get(asking.url).json()["waiting_for"]

    asking.client = client_of(site, replace(READER, departments=("chest", "neuro"), account_id="rui"))
    assert (asking.worked()["reports_done"], len(model.asked)) == (2, 2)
    tokens.revoke(site, ADMIN, "rui")
    work(site, asking.id)
    assert len(model.asked) == 2


@pytest.mark.parametrize("after_outage", [False, True])
def test_a_model_that_hangs_does_not_keep_a_worker_from_stopping(site, model, after_outage):
    fill(site, YES)
    asking, released = Asking(site), threading.Event()
    if after_outage:
        model.outage = (503, {}, {})
        assert asking.worked()["waiting_for"]
    model.respond = lambda _: site.stopping.set() or (released.wait(120) and (503, {}, {}))
    with site.ledger.write() as db:
        jobs.make_due(db, jobs.Kind.ASK, asking.id)
    worker = threading.Thread(target=run_batch, args=(site, jobs.Kind.ASK))
    worker.start()
    worker.join(60)
    has_stopped = not worker.is_alive()
    released.set()
    with site.ledger.write() as db:
        assert has_stopped and jobs.lease(db, jobs.Kind.ASK, 1, seconds=1)


def test_questions_are_taken_while_studies_arrive_and_say_so_wherever_their_answers_go(site, model):
    fill(site, YES)
    send(site, report(1, NO))
    asking = Asking(site)
    load(site)
    answers = asking.worked(), asking.search(question=1).json(), asking.client.get(f"{asking.url}/answers").json()
    assert [[notice["code"] for notice in each["notices"]] for each in answers] == [["model", "partial"]] * 3
    anew = Asking(site).worked()
    assert (anew["reports_done"], len(anew["notices"]), len(model.asked)) == (2, 1, 2)


def test_answers_filter_a_ranked_search_and_a_saved_one_says_where_it_was_cut(site, model, monkeypatch):
    ingest(site, table(*(report(number, each) for number, each in enumerate((YES, NO, f"Old. {YES}", SILENT)))))
    asking = Asking(site)
    asking.worked()
    for value, expected in (("yes", [YES, f"Old. {YES}"]), ("no", [NO]), ("not stated", [])):
        request = {"text": "rib fracture", "filters": asking.filters(question=1, values=[value])}
        found = asking.client.post("/v1/search", json=request).json()
        assert sorted(hit["findings"] for hit in found["hits"]) == expected
        assert all(hit["score"] and hit["answers"][0]["value"] == value for hit in found["hits"])
        assert found["notices"][0]["code"] == "model"

    monkeypatch.setattr(saved_searches, "MAX_LIMIT", 2)
    saved = asking.client.post("/v1/saved-searches", json={"name": "Ribs", "search": {"text": "rib fracture"}}).json()
    view = Asking(site, caller=replace(READER, account_id="rui"), saved_search_id=saved["id"]).view()
    assert (view["reports"], view["notices"][-1]["code"]) == (2, "partial")


def test_the_doctor_tries_the_model_with_no_patients_report(site, model, monkeypatch, tmp_path):
    fill(site, YES)
    monkeypatch.setattr(doctor, "load_settings", lambda: site.settings)
    # A command sets these for the whole process.
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    monkeypatch.setattr("os.umask", lambda _: 0)
    for slow in ("_index", "_models"):
        monkeypatch.setattr(doctor, slow, lambda _: "")

    def finding():
        return next(each for each in doctor.examine([]) if each.subject == "language model")

    assert finding().grade is doctor.Grade.OK
    assert len(model.requests) == 1 and YES not in json.dumps(model.requests)
    model.outage = (401, {}, {})
    refused = finding()
    assert refused.grade is doctor.Grade.FAULT and "401" in str(refused)


def test_a_collection_and_a_saved_search_with_its_new_arrivals(site, model):
    fill(site, YES, SILENT)
    client = client_of(site, READER)
    owner = replace(READER, account_id="rui")
    collection = client.post("/v1/collections", json={"name": "Ribs"}).json()["id"]
    client.post(f"/v1/collections/{collection}/studies", json={"study_ids": [studies_of(site, "ACC1001")[0].study_id]})
    assert Asking(site, caller=owner, collection_id=collection).worked()["reports_done"] == 1

    search = {"filters": {"findings": {"present": ["fracture"]}}}
    saved = client.post("/v1/saved-searches", json={"name": "Fractures", "search": search}).json()["id"]
    asking = Asking(site, caller=owner, saved_search_id=saved)
    assert asking.worked()["state"] == "tried"
    asking.steer("start")
    load(site, report(2, NO), report(3, f"Old. {NO}", department="neuro"))
    view = asking.worked()
    assert (view["state"], view["questions"][0]["values"]) == ("watching", {"yes": 1, "no": 1})

    tokens.revoke(site, ADMIN, "rui")
    work(site, asking.id)
    asking.client = client_of(site, owner)
    view = asking.view()
    assert (view["state"], "no valid token" in view["waiting_for"]) == ("paused", True)
    asking.steer("resume")
    asking.client.delete(f"/v1/saved-searches/{saved}")
    assert asking.worked()["state"] == "done"


def test_bad_questions_are_refused_and_without_an_address_all_are(site, model):
    fill(site, YES)
    client, good = client_of(site, READER), {"name": "Ribs", "questions": [DISPLACED], "filters": CHEST}
    for changes in (
        {"questions": [{"text": f"Is rib {number} broken?"} for number in range(11)]},
        {"questions": [DISPLACED, DISPLACED]},
        {"questions": [{"text": " "}]},
        {"questions": [{"text": "a\0b"}]},
        {"questions": [DISPLACED | {"choices": ["a", "b"]}]},
        {"questions": [DISPLACED | {"kind": "choice", "choices": ["Left", "left"]}]},
        {"questions": [DISPLACED | {"kind": "choice", "choices": ["Left", "Not stated"]}]},
        {"collection_id": "also"},
        {"filters": {}},
        {"filters": {"departments": ["neuro"]}},
    ):
        assert client.post("/v1/questionnaires", json=good | changes).status_code == 422, changes
    site.settings = site.settings.model_copy(update={"llm_url": None})
    refused = client.post("/v1/questionnaires", json=good)
    assert (refused.status_code, "llm_url" in refused.text, model.requests) == (409, True, [])
