"""What waits for a person: the quarantine and the conflicts of pairing."""

from sqlalchemy import Connection, func, select

from schemas.admin import Conflict, Quarantined
from stores.ledger.items import State
from stores.ledger.tables.identity import conflicts, links, records
from stores.ledger.tables.intake import items
from stores.ledger.tables.work import jobs


def quarantine(db: Connection, limit: int) -> list[Quarantined]:
    """Refused items and failed jobs, newest first."""
    refused = select(items.c.id, items.c.source, items.c.arrived_at, items.c.reason)
    failed = select(jobs.c.subject, jobs.c.kind, jobs.c.arrived_at, jobs.c.failure).where(jobs.c.failure.is_not(None))
    both = refused.where(items.c.state == State.QUARANTINED).union_all(failed).subquery()
    rows = db.execute(select(both).order_by(both.c.arrived_at.desc()).limit(limit))
    return [Quarantined(**row._mapping) for row in rows]


def failed_since(db: Connection, since: float) -> list[Quarantined]:
    query = select(
        jobs.c.subject.label("id"), jobs.c.kind.label("source"), jobs.c.arrived_at, jobs.c.failure.label("reason")
    )
    return [
        Quarantined(**row._mapping)
        for row in db.execute(query.where(jobs.c.failure.is_not(None), jobs.c.arrived_at >= since))
    ]


def open_conflicts(db: Connection, limit: int) -> list[Conflict]:
    study_id, other_study_id = (
        select(func.min(links.c.study_id)).where(links.c.record_id == column).scalar_subquery().label(name)
        for column, name in ((conflicts.c.record_id, "study_id"), (conflicts.c.other_id, "other_study_id"))
    )
    query = select(study_id, other_study_id, records.c.arrived_at, conflicts.c.reason)
    query = query.join_from(conflicts, records, records.c.id == conflicts.c.record_id)
    return [Conflict(**row._mapping) for row in db.execute(query.order_by(records.c.id.desc()).limit(limit))]
