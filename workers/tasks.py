"""The tasks, and the worker process that runs them."""

import logging
import os
import socket
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress

from celery import Celery, signals
from celery.exceptions import SecurityWarning
from kombu.exceptions import OperationalError
from sqlalchemy import Connection

from ingest.site import Site
from schemas.errors import Misconfigured, Outage
from stores.ledger import jobs
from stores.ledger.jobs import QUEUES, Kind
from workers import nightly
from workers.app import EXPIRES_SECONDS, SWEEP, WORK, create_app
from workers.stages import repeating, run_batch

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2
_COMPLAINT_SECONDS = 60


class Worker:
    """Each kind of job runs in at most one thread of a process, so a long scan or table holds up no other kind."""

    def __init__(self, site: Site, app: Celery) -> None:
        self._site, self._app = site, app
        self._turns = {kind: threading.Lock() for kind in Kind}
        self._complained: dict[str, float] = {}
        # Kombu's virtual transports bind queues as they publish, which is not safe from two threads at once.
        self._publishing = threading.Lock()

    def work(self, queue: str) -> None:
        for kind in QUEUES[queue]:
            if self._turns[kind].acquire(blocking=False):
                try:
                    self._drain(kind)
                except (Outage, Misconfigured) as error:
                    self._complain(f"Work waits. {error}")
                finally:
                    self._turns[kind].release()

    def _drain(self, kind: Kind) -> None:
        while not self._site.stopping.is_set() and run_batch(self._site, kind):
            if kind is Kind.DERIVE:
                self._nudge("encode")

    def _nudge(self, queue: str) -> None:
        """Save the next stage its wait for a tick. Without a broker, it waits."""
        with suppress(OperationalError, OSError), self._publishing:
            self._app.send_task(WORK, [queue], queue=queue, expires=EXPIRES_SECONDS, retry=False)

    def _complain(self, message: str) -> None:
        if time.time() - self._complained.get(message, 0) > _COMPLAINT_SECONDS:
            self._complained[message] = time.time()
            log.warning(message)


def run_worker(site: Site, queues: Sequence[str]) -> None:
    """Serve queues until a signal ends the process. Threads suit torch, which hangs in a forked child."""
    app = create_app(site.settings)
    worker = Worker(site, app)

    @app.task(name=WORK)  # type: ignore[untyped-decorator]
    def work(queue: str) -> None:
        worker.work(queue)

    @app.task(name=SWEEP, autoretry_for=(Outage,), max_retries=None)  # type: ignore[untyped-decorator]
    def sweep() -> None:
        nightly.begin(site)

    def stop(**_: object) -> None:
        site.stopping.set()

    def beat(db: Connection) -> None:
        for queue in queues:
            jobs.beat(db, queue, 3 * HEARTBEAT_SECONDS)

    # Celery's page about running as root concerns pickled messages, and these are JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    signals.worker_shutting_down.connect(stop, weak=False)
    with site.ledger.write() as db:
        beat(db)
        if "intake" in queues:
            jobs.enqueue(db, Kind.SCAN, [folder.name for folder in site.settings.all_folders if folder.watch])
    threads = 1 + sum(len(QUEUES[queue]) for queue in queues)
    with repeating(site, beat, HEARTBEAT_SECONDS):
        app.Worker(
            hostname=f"{'+'.join(queues)}-{os.getpid()}@{socket.gethostname()}",
            queues=list(queues),
            pool_cls="threads",
            concurrency=threads,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
