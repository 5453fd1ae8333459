"""What waits for a person: failed jobs, unpaired studies and the conflicts of pairing."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, desc, func, select

from schemas.api.admin import Conflict, Quarantined, Unpaired
from schemas.messages import Message
from stores.ledger.archive.tables import studies
from stores.ledger.identity.tables import conflicts, links, records, study_decisions
from stores.ledger.queue.tables import jobs

_LACKS = {True: Message("No images have come for this report."), False: Message("No report has come for these images.")}
_FAILED_JOBS = select(
    jobs.c.subject.label("id"), jobs.c.kind.label("source"), jobs.c.arrived_at, jobs.c.failure.label("reason")
).where(jobs.c.failure.is_not(None))


def failed_since(db: Connection, since: float) -> list[Quarantined]:
    return [Quarantined(**row._mapping) for row in db.execute(_FAILED_JOBS.where(jobs.c.arrived_at >= since))]


def is_unpaired() -> ColumnElement[bool]:
    """A searchable study with only one half, which nobody has dismissed."""
    dismissed = select(study_decisions.c.study_id).where(study_decisions.c.stays_unpaired)
    return (
        (studies.c.has_report != studies.c.has_images) & studies.c.ended_by.is_(None) & studies.c.id.not_in(dismissed)
    )


def _long_unpaired(arrived_by: float) -> Select[*tuple[Any, ...]]:
    arrived_at = select(func.min(records.c.arrived_at)).where(records.c.study_id == studies.c.id).scalar_subquery()
    query = select(studies.c.id, studies.c.department, studies.c.has_report, arrived_at.label("arrived_at"))
    return query.where(is_unpaired(), arrived_at <= arrived_by)


def unpaired(db: Connection, arrived_by: float, offset: int, limit: int) -> list[Unpaired]:
    query = _long_unpaired(arrived_by).order_by(desc("arrived_at"), studies.c.id)
    return [
        Unpaired(study_id=study_id, department=department, arrived_at=at, reason=_LACKS[has_report])
        for study_id, department, has_report, at in db.execute(query.offset(offset).limit(limit))
    ]


def count_unpaired(db: Connection, arrived_by: float) -> int:
    return db.execute(select(func.count()).select_from(_long_unpaired(arrived_by).subquery())).scalar_one()


def count_conflicts(db: Connection) -> int:
    return db.execute(select(func.count()).select_from(conflicts)).scalar_one()


def reports_without_images(db: Connection, below: int | None, limit: int) -> list[int]:
    """For each of their accession numbers, the id of its latest record. The newest come first."""
    latest = func.max(records.c.id)
    query = (
        select(latest)
        .select_from(records.join(links, links.c.record_id == records.c.id))
        .join(studies, studies.c.id == links.c.study_id)
        .where(is_unpaired(), studies.c.has_report, records.c.accession_key.is_not(None))
        .group_by(records.c.accession_key)
    )
    if below is not None:
        query = query.having(latest < below)
    return list(db.scalars(query.order_by(latest.desc()).limit(limit)))


def open_conflicts(db: Connection, offset: int, limit: int) -> list[Conflict]:
    study_id, other_study_id = (
        select(func.min(links.c.study_id)).where(links.c.record_id == column).scalar_subquery().label(name)
        for column, name in ((conflicts.c.record_id, "study_id"), (conflicts.c.other_id, "other_study_id"))
    )
    query = select(study_id, other_study_id, records.c.arrived_at, conflicts.c.reason)
    query = query.join_from(conflicts, records, records.c.id == conflicts.c.record_id)
    query = query.order_by(records.c.id.desc(), conflicts.c.other_id).offset(offset).limit(limit)
    return [Conflict(**row._mapping) for row in db.execute(query)]
