"""The quarantine: refused items, and jobs that were given up."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from sqlalchemy import Connection, func, select

from schemas.messages import cause_of
from stores.ledger.database import LISTED, rows_for
from stores.ledger.intake.items import State
from stores.ledger.intake.tables import item_parts, items
from stores.ledger.queue.jobs import Kind
from stores.ledger.queue.tables import jobs


@dataclass(frozen=True)
class Entry:
    id: str
    source: str
    """A job that reads no item gives its kind."""
    arrived_at: datetime
    reason: str
    size: int | None
    """None for such a job."""

    @cached_property
    def cause(self) -> str:
        return cause_of(self.reason)

    @cached_property
    def group(self) -> str:
        return hashlib.sha256(f"{self.source}\n{self.cause}".encode(errors="replace")).hexdigest()[:12]


def entries(db: Connection) -> list[Entry]:
    """Newest first, and the rows of one table in its order."""
    refused = select(items.c.id, items.c.source, items.c.arrived_at, items.c.reason, items.c.size)
    its_item = (jobs.c.kind == Kind.PARSE) & (items.c.id == jobs.c.subject)
    failed = select(
        jobs.c.subject, func.coalesce(items.c.source, jobs.c.kind), jobs.c.arrived_at, jobs.c.failure, items.c.size
    ).outerjoin_from(jobs, items, its_item)
    rows = [
        *db.execute(refused.where(items.c.state == State.QUARANTINED)),
        *db.execute(failed.where(jobs.c.failure.is_not(None))),
    ]
    rows.sort(key=lambda row: (-row[2], _place_order(row[3] or ""), row[0]))
    return [Entry(key, source, datetime.fromtimestamp(at, UTC), why or "", size) for key, source, at, why, size in rows]


def _place_order(reason: str) -> tuple[int, str]:
    """Row 9 comes before row 10."""
    place = reason.partition(":")[0]
    return len(place), place


def wholes(db: Connection, ids: Collection[str]) -> dict[str, str]:
    """For each item that is a row or a member, a file that it came in."""
    query = select(item_parts.c.part_id, item_parts.c.item_id).where(item_parts.c.part_id.in_(LISTED))
    return {row.part_id: row.item_id for row in rows_for(db, query.order_by(item_parts.c.item_id), ids)}


def under_way(db: Connection, ids: Collection[str]) -> set[str]:
    """Those of the entries that have a job which is neither done nor given up."""
    query = select(jobs.c.subject).where(jobs.c.kind.in_(Kind), jobs.c.subject.in_(LISTED), jobs.c.failure.is_(None))
    return {subject for (subject,) in rows_for(db, query, ids)}
