"""Seeing work through for a command that waits. The queues that no live worker serves are run in this process."""

import time
from collections.abc import Callable

from ingest.site import Site
from schemas.errors import Outage
from stores.ledger import jobs
from stores.ledger.jobs import QUEUES, Kind
from workers.stages import RETRY_SECONDS, run_batch

# Later stages first, so that studies become searchable as the work goes on.
_ORDER = (Kind.RECONCILE, Kind.INDEX, Kind.READ, Kind.DERIVE, Kind.DELETE, Kind.DISCARD, Kind.SHRED)
_CLEANING = (Kind.DELETE, Kind.DISCARD, Kind.SHRED)


def _step(site: Site, arrived_by: float, lend_a_hand: bool) -> dict[Kind, int] | None:
    """Do or wait for a little work, and return the backlog that it began with. None once all is done."""
    with site.ledger.read() as db:
        backlog, served = jobs.backlog(db, arrived_by), jobs.served_queues(db)
        cleaning = jobs.any_due(db, _CLEANING)
        closing = not backlog[Kind.READ] and jobs.any_waiting(db, Kind.DERIVE, arrived_by)
    if closing:
        with site.ledger.write() as db:
            jobs.hurry(db, Kind.DERIVE, arrived_by)
    unserved = {kind for queue, kinds in QUEUES.items() if lend_a_hand and queue not in served for kind in kinds}
    if not any(run_batch(site, kind) for kind in _ORDER if kind in unserved):
        if not any(backlog.values()) and not cleaning:
            return None
        time.sleep(0.1)
    return backlog


def catch_up(
    site: Site,
    on_progress: Callable[[dict[Kind, int]], None] | None = None,
    on_outage: Callable[[Outage], None] | None = None,
    lend_a_hand: bool = True,
) -> None:
    """Return once all that has arrived is searchable or quarantined, and what it replaced is destroyed.

    Studies close without their quiet period.

    An outage is raised, or with `on_outage` told and waited out. Without `lend_a_hand`, it only waits for workers.
    """
    arrived_by = time.time()
    while not site.stopping.is_set():
        try:
            if (backlog := _step(site, arrived_by, lend_a_hand)) is None:
                return
            if on_progress:
                on_progress(backlog)
        except Outage as outage:
            if on_outage is None:
                raise
            on_outage(outage)
            time.sleep(RETRY_SECONDS)


def repair_index(site: Site) -> None:
    """Before a search without workers: if Milvus Lite stopped uncleanly, restore the rows that it lost."""
    site.index.check()
    with site.ledger.read() as db:
        needed = "encode" not in jobs.served_queues(db) and jobs.any_ready(db, Kind.RECONCILE)
    if needed:
        for kind in (Kind.RECONCILE, Kind.INDEX):
            while run_batch(site, kind):
                pass
