"""Doubts about reports."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, func, select

from schemas.records.report_flags import FlagKind, ReportFlag
from schemas.study_filter import StudyFilter
from stores.ledger.archive.selection import conditions
from stores.ledger.archive.tables import studies
from stores.ledger.database import LISTED, AnySelect, add, run_for
from stores.ledger.worklists.tables import report_flags

_FLAG = TypeAdapter(ReportFlag)
c = report_flags.c
_DELETE = report_flags.delete().where(c.study_id.in_(LISTED))


class FlagRow(NamedTuple):
    id: str
    study_id: str
    place: int
    marks: str
    closure_id: str | None
    kind: FlagKind
    exam_month: str
    flag: ReportFlag


class Tally(NamedTuple):
    month: str
    kind: FlagKind
    flags: int
    dismissed: int
    studies: int
    """Those with a flag that has not been dismissed."""


def save(db: Connection, rows: Sequence[FlagRow]) -> None:
    values = ((*row[:-1], _FLAG.dump_json(row.flag).decode()) for row in rows)
    add(db, report_flags, [dict(zip(c.keys(), each, strict=True)) for each in values])


def delete(db: Connection, study_ids: Iterable[str]) -> None:
    run_for(db, _DELETE, study_ids)


def _rows(db: Connection, query: AnySelect) -> list[FlagRow]:
    return [FlagRow._make([*row[:-1], _FLAG.validate_json(row.content)]) for row in db.execute(query)]


def get(db: Connection, flag_id: str) -> FlagRow | None:
    return next(iter(_rows(db, select(report_flags).where(c.id == flag_id))), None)


def _within(query: AnySelect, study_filter: StudyFilter) -> AnySelect:
    joined = report_flags.join(studies, studies.c.id == c.study_id)
    return query.select_from(joined).where(*conditions(study_filter, by_id=True))


def page(
    db: Connection,
    study_filter: StudyFilter,
    kind: FlagKind | None,
    month: str | None,
    dismissed: bool,
    offset: int,
    limit: int,
) -> list[FlagRow]:
    """The latest month first."""
    equal = [column == value for column, value in ((c.kind, kind), (c.exam_month, month)) if value]
    query = _within(select(report_flags), study_filter).where(*equal, c.closure_id.is_not(None) == dismissed)
    return _rows(db, query.order_by(c.exam_month.desc(), c.id.desc()).offset(offset).limit(limit))


def tallies(db: Connection, study_filter: StudyFilter) -> list[Tally]:
    standing = func.count(c.study_id.distinct()).filter(c.closure_id.is_(None))
    query = select(c.exam_month, c.kind, func.count(), func.count(c.closure_id), standing)
    return [Tally._make(row) for row in db.execute(_within(query, study_filter).group_by(c.exam_month, c.kind))]


def reports_by_month(db: Connection, study_filter: StudyFilter) -> dict[str, int]:
    month = studies.c.exam_month
    query = select(month, func.count()).where(studies.c.has_report, month.is_not(None), *conditions(study_filter))
    return {row[0]: row[1] for row in db.execute(query.group_by(month))}
