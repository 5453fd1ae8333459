"""A reader's word that a follow-up or a doubt needs nothing more."""

import secrets
import time
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from stores.ledger.database import LISTED, rows_for
from stores.ledger.identity.tables import links, records
from stores.ledger.worklists.tables import closures, follow_ups, report_flags


class ClosureRow(NamedTuple):
    id: str
    study_id: str
    marks: str
    was_done: bool
    """Its follow-up study has been purged since, and it stays done."""
    closed_by: str | None
    closed_at: float
    sealed: bytes | None
    """The reason."""


class Marked(NamedTuple):
    id: str
    marks: str
    closure_id: str | None


_LINKED = links.join(records, records.c.id == links.c.record_id)
_REPORTS = select(records.c.study_id).select_from(_LINKED).where(records.c.is_report, links.c.study_id.in_(LISTED))
_HOLDERS = select(links.c.study_id).select_from(_LINKED).where(records.c.study_id.in_(LISTED))
_OF_REPORTS = select(closures).where(closures.c.study_id.in_(LISTED)).order_by(closures.c.closed_at, closures.c.id)


def _reports_of(db: Connection, study_id: str) -> list[str]:
    """A study whose report has just joined another still has that report's name."""
    return sorted({row.study_id for row in rows_for(db, _REPORTS, [study_id])}) or [study_id]


def sharing_a_report(db: Connection, study_id: str) -> set[str]:
    return {study_id, *(row.study_id for row in rows_for(db, _HOLDERS, _reports_of(db, study_id)))}


def of_study(db: Connection, study_id: str) -> list[ClosureRow]:
    return [ClosureRow(*row) for row in rows_for(db, _OF_REPORTS, _reports_of(db, study_id))]


def get(db: Connection, ids: Iterable[str]) -> dict[str, ClosureRow]:
    return {row.id: ClosureRow(*row) for row in rows_for(db, select(closures).where(closures.c.id.in_(LISTED)), ids)}


def add(db: Connection, study_id: str, marks: str, closed_by: str | None, sealed: bytes | None) -> None:
    """Without `closed_by`, it notes that the follow-up was done."""
    report = _reports_of(db, study_id)[0]
    row = ClosureRow(secrets.token_hex(8), report, marks, closed_by is None, closed_by, time.time(), sealed)
    db.execute(closures.insert(), row._asdict())


def delete(db: Connection, closure_id: str | None) -> None:
    db.execute(closures.delete().where(closures.c.id == closure_id))


def closable(db: Connection, study_id: str) -> list[Marked]:
    """The study's follow-ups and flags."""
    queries = (
        select(c.id, c.marks, c.closure_id).where(c.study_id == study_id).order_by(c.place)
        for c in (follow_ups.c, report_flags.c)
    )
    return [Marked(*row) for query in queries for row in db.execute(query)]


def attach(db: Connection, entry_id: str, closure_id: str | None) -> None:
    for table in (follow_ups, report_flags):
        db.execute(table.update().where(table.c.id == entry_id).values(closure_id=closure_id))
