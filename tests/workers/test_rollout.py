"""Searches and ingest run through a re-embed by real Celery workers, a killed worker and a rollback."""

import itertools
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from services.models import overview, rollout
from services.models.warmup import Preloader
from tests.feed import ADMIN, search, send, status, studies_of
from tests.learning import fill, report, rows_of, start_with, tiny

pytestmark = pytest.mark.long

ARCHIVE = 160


@contextmanager
def service(site, *words):
    settings = {"HOME": site.settings.home, "LEASE_SECONDS": 3, "QUIET_SECONDS": 0}
    environment = os.environ | {f"RADKIN_{key}": str(value) for key, value in settings.items()}
    with subprocess.Popen([sys.executable, "-m", "radkin", *words], env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def repeatedly(action, seconds, failures):
    over = threading.Event()

    def repeat():
        while not over.wait(seconds):
            try:
                action()
            except BaseException as error:
                failures.append(error)

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def until(condition):
    give_up_at = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.02)


def test_no_search_fails_and_no_study_is_missing(new_site):
    site = start_with(new_site(quiet_seconds=0, search_seconds=60), tiny("first"))
    fill(site, range(ARCHIVE), pictured=range(3))
    numbers, turns, failures = itertools.count(ARCHIVE), itertools.count(), []
    sent, seen = list(range(ARCHIVE)), set(range(ARCHIVE))

    def is_found(number):
        return any(f"case{number}x" in hit.findings for hit in search(site, f"case{number}x"))

    def look():
        """What has once been found stays found."""
        for number in (sent[-1], max(seen), next(turns) * 37 % ARCHIVE):
            if is_found(number):
                seen.add(number)
            else:
                assert number not in seen

    def arrive():
        send(site, report(number := next(numbers)))
        sent.append(number)

    Preloader(site).start()
    with ExitStack() as services, repeatedly(look, 0.2, failures):
        services.enter_context(service(site, "beat"))
        first = services.enter_context(service(site, "worker"))
        with repeatedly(arrive, 1.5, failures):
            rollout.reembed(site, ADMIN, tiny("second", 28, "cls"), force=True)
            until(lambda: overview.version(site, ADMIN, 2).done)
            first.kill()
            assert status(site).index_version == 1
            services.enter_context(service(site, "worker"))
            until(lambda: status(site).index_version == 2)
            before = len(sent)
            until(lambda: max(seen) >= before)
            rollout.roll_back(site, ADMIN)
            until(lambda: status(site).index_version == 1)
        until(lambda: not status(site).pending)
    assert not failures
    assert (status(site).studies, status(site).quarantined) == (len(sent), 0)
    assert all(map(is_found, sent[ARCHIVE:]))
    expected = {studies_of(site, f"ACC{1000 + number}")[0].study_id for number in sent}
    assert {key.study_id for _, key in rows_of(site, 1)} == expected
