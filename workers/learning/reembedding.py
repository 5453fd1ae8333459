"""Bulk encoding for a version that is being built. It gives way to ingest."""

import time
from collections.abc import Sequence

from ingest.indexing import index_studies
from ingest.site import Site
from schemas.errors import Misconfigured
from schemas.learning import Stage
from stores.ledger import jobs, rollout, versions
from stores.ledger.jobs import Job

_REST = 4
"""While ingest has work, bulk work rests this many times as long as it has run. So it is slowed, but never starved."""


def reembed(site: Site, leased: Sequence[Job]) -> None:
    began = time.monotonic()
    try:
        index_studies(site, leased)
    except Misconfigured as error:
        with site.ledger.write() as db:
            version = versions.get(db, versions.parse_subject(leased[0].subject)[0])
            if version and version.stage is Stage.BUILDING:
                rollout.enter(db, version, Stage.FAILED, str(error))
    until = time.monotonic() + _REST * (time.monotonic() - began)
    while time.monotonic() < until:
        with site.ledger.read() as db:
            if not jobs.any_due(db, jobs.PIPELINE):
                return
        if site.stopping.wait(0.25):
            return
