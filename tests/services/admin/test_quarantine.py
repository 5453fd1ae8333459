"""The quarantine in groups and pages, retries and their outcome, and rows that come again corrected."""

import random
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from radkin.cli import app
from schemas.api.admin import Chosen
from schemas.errors import BadQuery, NotFound
from schemas.messages import Message, cause_of, loads, located
from services.admin import quarantine, review
from stores.ledger.intake import items
from stores.ledger.queue import jobs
from stores.ledger.queue.jobs import Kind
from tests.feed import ADMIN, dicom, row, send, status, table
from tests.search_api.callers import client_of
from workers.runner import run_batch


def parse(site, *contents, **source):
    """No further stage is needed here, so no model is loaded."""
    send(site, *contents, **source)
    while run_batch(site, Kind.PARSE):
        pass


def undated(number):
    return row(f"ACC{number}", f"MRN{number}", study_date="soon")


def test_pages_of_any_size_add_up_and_groups_count_them_all(any_site):
    site = any_site
    parse(site, table(*map(undated, range(100, 212)), row("ACC7", status="odd")))
    whole = review.waiting(site, ADMIN, 1000)
    assert [(group.count, group.reason[:14]) for group in whole.groups] == [
        (112, "The study date"),
        (1, "The status is "),
    ]
    assert [each.reason.partition(":")[0] for each in whole.quarantine] == [f"Row {n}" for n in range(2, 115)]
    for size in random.Random(12).sample(range(7, 113), 3):
        pages = [review.waiting(site, ADMIN, size, offset).quarantine for offset in range(0, 113, size)]
        assert [each for page in pages for each in page] == whole.quarantine
    api, (dates, _) = client_of(site, ADMIN), whole.groups
    assert len(api.get("/v1/review", params={"group": dates.id, "offset": 100}).json()["quarantine"]) == 12

    parse(site, table(undated(300), undated(301)))
    seen = {"group": dates.id, "arrived_by": dates.latest.isoformat()}
    assert api.post("/v1/review/quarantine/dismiss", json=seen).json() == {"count": 112}
    assert status(site).quarantined == 3


def test_a_retry_tells_what_came_of_it_and_keeps_the_row_s_number(new_site, tmp_path):
    site = new_site()
    parse(site, table(row("ACC1", study_date=""), row("ACC2", study_date="01/02/2024"), undated(3)))
    site = new_site(home=site.settings.home, folders=[{"name": "test", "path": tmp_path, "day_first": True}])
    ids = quarantine.retry(site, ADMIN, Chosen(subjects=[each.id for each in review.waiting(site, ADMIN).quarantine]))
    assert quarantine.outcome(site, ADMIN, ids).waiting == 2
    parse(site)
    reason = "The study date is not a date: write it as YYYY-MM-DD."
    assert quarantine.outcome(site, ADMIN, ids).sentences == ["Read: 1.", f"Refused again: 1. {reason}"]
    assert [each.reason for each in review.waiting(site, ADMIN).quarantine] == [f"Row 4: {reason}"]


def test_the_commands_list_groups_and_fail_if_a_retry_does(site, monkeypatch):
    monkeypatch.setattr("radkin.commands.review.open_context", lambda: nullcontext(site))
    parse(site, table(undated(1), undated(2)))
    (group,), run = review.waiting(site, ADMIN).groups, CliRunner().invoke
    listed = run(app, ["review", "--limit", "1"]).stdout
    assert f"Group {group.id} (test, 2 quarantined)" in listed
    assert "--offset 1" in listed
    retried = run(app, ["review", "retry", "--group", group.id])
    assert (retried.exit_code, retried.stdout.startswith("Refused again: 2.")) == (1, True)
    assert run(app, ["review", "dismiss", "--group", group.id]).stdout == "Dismissed: 2.\n"


def test_corrected_rows_leave_and_no_others(site):
    right = [row(f"ACC{n}", f"MRN{n}", f"Nodule of {n} mm.") for n in range(6)]
    faults = [{"study_date": "soon"}, {"status": "odd"}, {"report_text": ""}, {"accession_number": ""}]
    faults += [{"accession_number": "1.2E+17"}, {"study_date": "soon", "status": "addendum"}]
    faulty = table(*(each | fault for each, fault in zip(right, faults, strict=True)))
    parse(site, faulty)
    others = [
        right[0] | {"report_text": "FINDINGS: Another text."},
        right[2] | {"patient_id": "MRN99"},
        right[3] | {"accession_number": "ACC33", "study_date": "2024-05-01"},
        right[5],
    ]
    parse(site, table(*others))
    assert status(site).quarantined == 6
    parse(site, table(*right[:5], right[5] | {"status": "addendum"}))
    assert status(site).quarantined == 0
    with site.ledger.read() as db:
        assert not items.any_fingerprints(db)


def test_the_report_that_a_refused_row_would_change_does_not_correct_it(site):
    parse(site, table(row(), row("ACC2")))
    parse(site, table(row(status="take it back"), row("ACC3")))
    parse(site, table(row(), row("ACC4")))
    assert status(site).quarantined == 1


def test_files_are_told_apart_and_a_faulty_choice_changes_nothing(site):
    parse(site, b"patient_id,colour\r\n1,red\r\n", b"patient_id,colour\r\n2,green\r\n")
    one, other = review.waiting(site, ADMIN).quarantine
    assert (one.reason, one.suffix, {one.size, other.size}) == (other.reason, ".csv", {26, 28})
    with pytest.raises(NotFound, match="Entry 2: There is no such item"):
        quarantine.dismiss(site, ADMIN, Chosen(subjects=[one.id, "gone"]))
    with site.ledger.write() as db:
        jobs.enqueue(db, Kind.DEIDENTIFY, ["S-FAILED"])
        for _ in range(jobs.MAX_ATTEMPTS + 1):
            jobs.lease(db, Kind.DEIDENTIFY, 1, seconds=-1)
    with pytest.raises(BadQuery, match="A failed job"):
        quarantine.dismiss(site, ADMIN, Chosen(subjects=[one.id, "S-FAILED"]))
    assert status(site).quarantined == 3


def test_a_link_is_offered_exactly_where_it_works(site):
    parse(site, dicom("ACC1", "MRN1"), dicom("ACC1", "MRN2", StudyInstanceUID="1.2.3"))
    parse(site, dicom("ACC2", "MRN3"), row("ACC2", "MRN4"), dicom("ACC3", "MRN5"))
    parse(site, row("ACC3", "MRN5", study_date="2024-06-01"))
    conflicts = review.waiting(site, ADMIN).conflicts
    assert sorted((each.can_link, each.patients_differ) for each in conflicts) == [(0, 0), (1, 0), (1, 1)]
    for each in conflicts:
        with nullcontext() if each.can_link else pytest.raises(BadQuery):
            review.link(site, ADMIN, each.study_id, each.other_study_id, each.patients_differ)
    assert status(site).conflicts == 1


def test_reasons_are_grouped_without_their_place_as_any_release_stored_them():
    cause = Message("The archive is empty.")
    for reason in (
        cause,
        located("Member 2", located("Row 7", cause)),
        loads("Row 7 of sheet 2: The archive is empty."),
    ):
        assert (cause_of(reason), cause_of(reason).id) == (cause, cause.id)
