"""Crashes, slow workers and outages lose nothing."""

import shutil
import time
from dataclasses import replace

import pytest

from ingest.pipeline import parse
from schemas.api.admin import Chosen
from schemas.errors import Unavailable
from services.admin import quarantine, review
from stores.ledger.index import versions
from stores.ledger.monitoring import summary
from stores.ledger.queue import jobs
from stores.ledger.queue.jobs import Kind
from stores.ledger.queue.tables import jobs as jobs_table
from stores.objects import Bucket
from tests.feed import ADMIN, dicom, index_rows, ingest, row, search, send, status
from tests.platform import free_port
from workers import runner
from workers.inline import catch_up, repair_index
from workers.runner import HANDLERS, run_batch


def abandon(site, kind):
    """Lease jobs as a worker does that then dies, or stalls until the lease has run out."""
    with site.ledger.write() as db:
        return jobs.lease(db, kind, 10, seconds=-1)


def test_a_dead_workers_batch_is_taken_again_one_by_one(any_site):
    send(any_site, row(), row("ACC2002"))
    assert len(abandon(any_site, Kind.PARSE)) == 2
    assert [run_batch(any_site, Kind.PARSE) for _ in range(3)] == [1, 1, 0]


def test_what_keeps_killing_workers_is_quarantined_and_can_be_retried(site):
    send(site, row())
    for _ in range(jobs.MAX_ATTEMPTS):
        abandon(site, Kind.PARSE)
    catch_up(site)
    (entry,) = review.waiting(site, ADMIN).quarantine
    assert "worker stopped" in entry.reason
    quarantine.retry(site, ADMIN, Chosen(subjects=[entry.id]))
    assert run_batch(site, Kind.PARSE) == 1
    assert status(site).quarantined == 0


def test_an_unforeseen_error_costs_one_item_and_quotes_nothing(site, monkeypatch, caplog):
    poisoned, _ = send(site, row(), row("ACC2002"))

    def read(site, leased):
        if poisoned in {job.subject for job in leased}:
            raise ValueError("Quorvex")
        parse.parse_items(site, leased)

    monkeypatch.setitem(HANDLERS, Kind.PARSE, replace(HANDLERS[Kind.PARSE], run=read))
    catch_up(site)
    (entry,) = review.waiting(site, ADMIN).quarantine
    assert (entry.id, status(site).studies) == (poisoned, 1)
    assert "Quorvex" not in entry.reason + caplog.text


@pytest.mark.parametrize("kind", [Kind.DEIDENTIFY, Kind.INDEX])
def test_a_slow_worker_cannot_undo_a_correction(any_site, kind):
    site = any_site
    send(site, row())
    for earlier in jobs.PIPELINE[: jobs.PIPELINE.index(kind)]:
        run_batch(site, earlier)
    stalled = abandon(site, kind)
    ingest(site, row(text="Large pneumothorax.", status="corrected"))
    HANDLERS[kind].run(site, stalled)
    catch_up(site)
    assert (search(site, "effusion"), len(search(site, "pneumothorax")), len(index_rows(site, "reports"))) == ([], 1, 1)


def test_a_job_that_is_asked_for_again_while_it_runs_is_done_again(site):
    with site.ledger.write() as db:
        jobs.enqueue(db, Kind.DEIDENTIFY, ["study"])
        (job,) = jobs.lease(db, Kind.DEIDENTIFY, 1, seconds=60)
        jobs.enqueue(db, Kind.DEIDENTIFY, ["study"])
        assert not jobs.any_ready(db, Kind.DEIDENTIFY)
        assert not jobs.finish(db, job)
        jobs.give_back(db, job.lease)
        assert jobs.any_ready(db, Kind.DEIDENTIFY)


def test_an_outage_uses_up_no_attempts(site, monkeypatch):
    monkeypatch.setattr(runner, "RETRY_SECONDS", 0)
    send(site, dicom(), row())
    working, site.objects = site.objects, Bucket(f"http://127.0.0.1:{free_port()}/radkin", "key", "secret")
    for _ in range(2 * jobs.MAX_ATTEMPTS):
        with pytest.raises(Unavailable, match="object store"):
            run_batch(site, Kind.PARSE)
    site.objects = working
    catch_up(site)
    assert (status(site).paired, status(site).quarantined) == (1, 0)


def test_a_study_stays_open_for_the_quiet_period(new_site):
    site = new_site(quiet_seconds=500)
    send(site, dicom(), row())
    run_batch(site, Kind.PARSE)
    assert run_batch(site, Kind.DEIDENTIFY) == 0
    with site.ledger.read() as db:
        (due_at,) = db.scalars(
            jobs_table.select().with_only_columns(jobs_table.c.due_at).where(jobs_table.c.kind == "derive")
        )
        assert (due_at - time.time() > 400, summary.status(db).pending) == (True, 1)


@pytest.mark.slow
def test_a_lost_index_is_rebuilt_from_the_ledger(open_site, tmp_path):
    with open_site(home=tmp_path) as site:
        ingest(site, dicom(), row())
    shutil.rmtree(tmp_path / "milvus")
    with open_site(home=tmp_path) as site:
        repair_index(site)
        assert len(search(site, "effusion")) == len(search(site, files=[dicom()])) == 1


@pytest.mark.parametrize("looked_at_meanwhile", [False, True])
def test_rows_written_just_before_a_crash_go_once_their_study_is_revised(site, monkeypatch, looked_at_meanwhile):
    def delete_now():
        with site.ledger.write() as db:
            jobs.hurry(db, Kind.DELETE, time.time())
        run_batch(site, Kind.DELETE)

    def crash(*_):
        raise Unavailable("The ledger is down.")

    send(site, row())
    assert run_batch(site, Kind.PARSE) == run_batch(site, Kind.DEIDENTIFY) == 1
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(versions, "take_in", crash)
        run_batch(site, Kind.INDEX)
    while run_batch(site, Kind.RECONCILE):
        pass
    if looked_at_meanwhile:
        delete_now()
    ingest(site, row(text="Large pneumothorax.", status="corrected"))
    delete_now()
    assert [key.revision for key in index_rows(site, "reports")] == [2]


def test_a_sending_that_its_own_repeat_overtakes_leaves_the_first_copy_alone(site, monkeypatch):
    put = site.objects.put

    def slow_put(key, data):
        monkeypatch.undo()
        send(site, dicom())
        assert run_batch(site, Kind.PARSE) == 1
        put(key, data)

    monkeypatch.setattr(site.objects, "put", slow_put)
    send(site, dicom())
    assert (run_batch(site, Kind.PARSE), run_batch(site, Kind.DISCARD)) == (0, 1)
    catch_up(site)
    assert (status(site).images_only, status(site).quarantined) == (1, 0)
