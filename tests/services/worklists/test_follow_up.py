import random
from datetime import date, timedelta

import pytest
from sqlalchemy import func, select

from ingest.retention import purge
from schemas.api.access import Caller, Role
from schemas.api.worklists import WorklistQuery
from services.worklists import follow_up
from stores.ledger.identity.tombstones import Cause
from stores.ledger.worklists import tables
from tests import feed
from tests.feed import ADMIN, studies_of
from tests.search_api.callers import READER, client_of, entries
from tests.search_api.web.test_guards import browser_of, post
from tests.services.worklists.reports import NODULE, derive, load, report

CURRENT = report("NOW1", "MRN9000", 1, exam="XR hand")
NEURO = Caller("noor", Role.READER, ("neuro",))


@pytest.fixture(scope="module")
def site(open_site):
    """Each test has patients of its own."""
    with open_site(quiet_seconds=0) as site:
        load(site, CURRENT)
        yield site


def wanted(site, accession):
    return studies_of(site, accession)[0].follow_up


def statuses(site, accession):
    return [entry.status for entry in wanted(site, accession)]


def listed(site, caller=ADMIN, **query):
    return follow_up.worklist(site, caller, WorklistQuery(**{"limit": 100} | query)).entries


def test_real_days_decide_when_the_grace_period_ends(site):
    load(site, *(report(f"AGE{age}", f"MRN1{age}", age, NODULE) for age in (20, 205, 214, 215, 900)))
    assert [statuses(site, f"AGE{age}") for age in (20, 205, 214, 215, 900)] == [["open"]] * 3 + [["overdue"]] * 2
    ids = {age: wanted(site, f"AGE{age}")[0].id for age in (20, 205, 900)}
    lists = {
        show: {entry.id for entry in listed(site, show=show)} for show in ("pending", "overdue", "due", "upcoming")
    }
    assert {age: [show for show in lists if ids[age] in lists[show]] for age in ids} == {
        20: ["upcoming"],
        205: ["pending", "due"],
        900: ["pending", "overdue"],
    }


def test_the_api_gives_the_recommendation_and_closes_it_with_a_masked_reason(site):
    load(site, report("API1", "MRN2001", 400, NODULE))
    client, study_id = client_of(site, READER), studies_of(site, "API1")[0].study_id
    (entry,) = client.get(f"/v1/studies/{study_id}").json()["follow_up"]
    assert [entry[key] for key in ("modality", "months", "conditional", "status")] == ["CT", 6, False, "overdue"]
    assert (entry["body_parts"], entry["finding"]) == (["CHEST"], "nodule")
    assert entry["sentence"] == "Recommend follow-up chest CT in 6 months."
    assert entry["finding_sentence"] == "A 7 mm nodule in the right upper lobe."
    url = f"/v1/follow-ups/{entry['id']}"
    assert client_of(site, NEURO).post(f"{url}/close", json={"reason": "Mine"}).status_code == 404
    for bad in (" ", "x" * 501, "a\0"):
        assert client.post(f"{url}/close", json={"reason": bad}).json()["detail"][0]["loc"] == ["body", "reason"]
    assert client.post(f"{url}/close", json={"reason": "Halmira Quorvex declined"}).status_code == 204
    (closed,) = wanted(site, "API1")
    assert (closed.status, closed.closed.by, closed.closed.reason) == ("closed", "rui", "[NAME] declined")
    assert entries(site, action="close follow-up")[-1].studies == [study_id]
    assert client.post(f"{url}/reopen").status_code == 204
    assert statuses(site, "API1") == ["overdue"]
    for name, value in {"show": "late", "month": "2024-13", "limit": "0", "departmnet": "x"}.items():
        refused = client.get("/v1/follow-ups", params={name: value})
        assert (refused.status_code, refused.json()["detail"][0]["loc"][-1]) == (422, name)


def test_another_department_s_study_meets_it_without_being_named(site):
    load(site, report("DEP1", "MRN3001", 400, NODULE), report("DEP2", "MRN3001", 200, department="neuro"))
    (origin,), (later,) = studies_of(site, "DEP1"), studies_of(site, "DEP2")
    assert (origin.follow_up[0].status, origin.follow_up[0].done_by) == ("done", later.study_id)
    (seen,) = follow_up.of_study(site, READER, origin.study_id)
    assert (seen.status, seen.done_by) == ("done", None)
    assert listed(site, NEURO, show="all") == listed(site, NEURO, show="all", department="chest") == []
    assert follow_up.summary(site, NEURO).completion == []
    listed(site, READER, show="done")
    assert origin.study_id in entries(site, action="follow-up list")[-1].studies


def test_a_correction_a_merge_and_a_withdrawal_change_the_status(site):
    load(site, report("COR1", "MRN4001", 400, NODULE), report("COR2", "MRN4002", 200))
    assert statuses(site, "COR1") == ["overdue"]
    load(site, feed.merge("MRN4001", "MRN4002"))
    assert statuses(site, "COR1") == ["done"]
    load(site, report("COR2", "MRN4002", 200, status="cancelled"))
    assert statuses(site, "COR1") == ["overdue"]
    load(site, report("COR1", "MRN4002", 400, "A granuloma. No follow-up is needed.", status="corrected"))
    assert statuses(site, "COR1") == []


def test_a_closure_outlives_a_correction_and_the_coming_of_images(site):
    both = f"{NODULE} A renal mass, for which MRI is advised."
    load(site, report("CLO1", "MRN5001", 400, both))
    follow_up.close(site, READER, wanted(site, "CLO1")[0].id, "Done elsewhere")
    reworded = "A renal mass, for which MRI is advised. An 8 mm lung nodule: CT of the chest in 3 months is advised."
    load(site, report("CLO1", "MRN5001", 400, reworded, status="corrected"))
    assert statuses(site, "CLO1") == ["overdue", "closed"]
    before = studies_of(site, "CLO1")[0].study_id
    load(site, feed.dicom("CLO1", "MRN5001", StudyDate=f"{date.today() - timedelta(400):%Y%m%d}"))
    assert studies_of(site, "CLO1")[0].study_id != before
    assert statuses(site, "CLO1") == ["overdue", "closed"]
    assert before not in {entry.study.study_id for entry in listed(site, show="all")}


def test_it_stays_done_when_the_later_study_expires_and_goes_with_its_patient(site):
    load(site, report("EXP1", "MRN6001", 400, NODULE), report("EXP2", "MRN6001", 200))
    (origin,), (later,) = studies_of(site, "EXP1"), studies_of(site, "EXP2")
    with site.ledger.write() as db:
        purge.purge_study(site.vault, db, later.study_id, Cause.EXPIRED)
    load(site, report("EXP3", "MRN6001", 100, exam="MR knee"))
    assert [(entry.status, entry.done_by) for entry in wanted(site, "EXP1")] == [("done", None)]
    with site.ledger.write() as db:
        purge.erase_patients(site.vault, db, [origin.patient_id])
        for table in (tables.examinations, tables.follow_ups, tables.closures):
            assert db.scalar(select(func.count()).where(table.c.study_id == origin.study_id)) == 0


def test_conditional_and_undated_follow_ups_are_never_overdue(site):
    load(site, report("CON1", "MRN7001", 900, "必要时行MRI检查。"), report("CON2", "MRN7002", 0, NODULE, study_date=""))
    assert statuses(site, "CON1") == statuses(site, "CON2") == ["open"]


def test_counts_lists_and_pages_agree(site):
    load(site, *(report(f"PAG{n}", f"MRN8{n:03}", 300 + n, f"{NODULE} <b>{n}") for n in range(22)))
    summary, counts = follow_up.summary(site, READER), follow_up.counts(site, READER)
    for show in ("overdue", "due", "upcoming", "conditional", "done", "closed"):
        assert getattr(summary, show) == len(listed(site, READER, show=show))
    assert (counts.overdue, counts.due) == (summary.overdue, summary.due)
    paged = [entry.id for offset in range(0, 40, 7) for entry in listed(site, READER, offset=offset, limit=7)]
    assert paged == [entry.id for entry in listed(site, READER)]
    browser = browser_of(site, READER)
    assert browser.get("/follow-up").text.count("data-entry=") == 20
    assert browser.get("/follow-up?month=soon").status_code == 422
    post(browser, f"/follow-up/{wanted(site, 'PAG0')[0].id}/close", reason="<i>Seen</i> in clinic")
    for url in ("/follow-up?show=closed", f"/studies/{studies_of(site, 'PAG0')[0].study_id}"):
        assert "&lt;i&gt;Seen&lt;/i&gt; in clinic" in browser.get(url).text


def test_nobody_is_overdue_until_the_feed_is_current_and_new_settings_are_applied(size, new_site):
    site = new_site(**size, quiet_seconds=0)
    load(site, report("OLD1", "MRN1", 300, NODULE), report("OLD2", "MRN2", 280, "Recommend MRI of the liver."))
    assert [(entry.status, entry.unconfirmed) for entry in listed(site)] == [("open", True)] * 2
    load(site, CURRENT)
    assert statuses(site, "OLD1") == statuses(site, "OLD2") == ["overdue"]
    follow_up.close(site, ADMIN, wanted(site, "OLD1")[0].id, "Seen")
    changed = new_site(**size, home=site.settings.home, quiet_seconds=0, follow_up_default_months=24)
    assert [notice.code for notice in follow_up.counts(changed, ADMIN).notices] == ["incomplete"]
    load(changed, report("NOW2", "MRN3", 0))
    assert (statuses(changed, "OLD1"), statuses(changed, "OLD2")) == (["closed"], ["open"])
    assert follow_up.summary(changed, ADMIN).notices == []


def test_statuses_are_the_same_in_any_order_of_arrival(site):
    texts = [NODULE, "Recommend MRI of the left knee.", "肝占位，建议3个月后复查腹部CT。", "Normal."]
    exams, seen = ["CT chest", "MR left knee", "MR right knee", "CT abdomen"], set()
    for seed in (1, 4):
        outcomes = []
        for order in range(3):
            rng, name = random.Random(seed), f"{seed}{order}"
            visits = [(f"R{name}{n}", f"P{name}{n % 2}", rng.randrange(1, 1100)) for n in range(6)]
            arrivals = [report(*visit, rng.choice(texts), rng.choice(exams)) for visit in visits]
            arrivals += [report(*visits[0], rng.choice(texts), arrivals[0]["exam"], status="corrected")]
            arrivals += [report(*visits[1], status="cancelled"), feed.merge(f"P{name}0", f"P{name}1")]
            random.Random(name).shuffle(arrivals)
            for arrival in arrivals:
                feed.send(site, arrival)
                derive(site)
            outcomes.append([statuses(site, visit[0]) for visit in visits if visit is not visits[1]])
        assert outcomes[0] == outcomes[1] == outcomes[2]
        seen.update(status for each in outcomes[0] for status in each)
    assert seen >= {"done", "overdue"}
