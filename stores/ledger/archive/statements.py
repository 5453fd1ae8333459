"""What each report states, and conditions on that in SQL. `schemas.records.statements.met_by` is their reference."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import get_args

from sqlalchemy import ColumnElement, Connection, and_, false, or_, select, true

from schemas.records.findings import Assertion
from schemas.records.statements import AllOf, Condition, Pattern, Statement, Without
from schemas.records.study import SectionName
from schemas.study_filter import IN_IMPRESSION, PROBABLE, qualified
from stores.ledger import tags
from stores.ledger.archive.tables import MEASURES, statements, studies
from stores.ledger.database import LISTED, rows_for

# With RETURNING, SQLAlchemy sends all rows in one statement. FTS5 writes a segment after each statement.
_ADD = statements.insert().returning(statements.c.id)
_OF_STUDIES = select(statements).where(statements.c.study_id.in_(LISTED))
_ASSERTIONS: tuple[Assertion, ...] = get_args(Assertion)


class Plan(Enum):
    """How SQLite is to go about a condition. It has no statistics to choose by, as PostgreSQL has."""

    FROM_TAGS = auto()
    """The index of tags gives the studies, which are then looked up."""
    FEW_STUDIES = auto()
    """Each study's own statements are read."""
    MANY_STUDIES = auto()
    """The studies are found in another way, and checked against a list that the index of tags gives once."""


def _asserted(assertion: str | None) -> str:
    """As a tag, so that the index passes over the many reports that only deny a finding."""
    return f"={assertion or 'present'}"


def store(db: Connection, study_id: str, stated: Iterable[Statement]) -> None:
    """A statement that the report repeats takes one row, which keeps the impression's sentence if it has one."""
    distinct: dict[object, Statement] = {}
    for each in sorted(stated, key=lambda each: each.section != "impression"):
        distinct.setdefault((each.tags, each.assertion, each.probable, frozenset(each.measures.items())), each)
    rows = [
        {"study_id": study_id, "start_offset": each.start, "end_offset": each.end, "finding": each.finding}
        | {"tags": qualified(each).tags | {_asserted(each.assertion)}}
        | {name: each.measures.get(name) for name in MEASURES}
        for each in distinct.values()
    ]
    if rows:
        db.execute(_ADD, rows)


def of_studies(db: Connection, study_ids: Iterable[str]) -> dict[str, list[Statement]]:
    """As `qualified` gives them. Any section but the impression is given as `findings`."""
    found = defaultdict(list)
    for row in rows_for(db, _OF_STUDIES, study_ids):
        own = frozenset(row.tags)
        assertion = next(each for each in _ASSERTIONS if _asserted(each) in own)
        section: SectionName = "impression" if IN_IMPRESSION in own else "findings"
        measures = {name: value for name in MEASURES if (value := getattr(row, name)) is not None}
        found[row.study_id].append(
            Statement(own, assertion, section, row.start_offset, row.end_offset, PROBABLE in own, measures, row.finding)
        )
    return found


def delete(db: Connection, study_ids: Collection[str]) -> None:
    db.execute(statements.delete().where(statements.c.study_id.in_(study_ids)))


def _needs(pattern: Pattern) -> tags.Groups:
    return (*pattern.needs, (_asserted(pattern.assertion),))


def _in_ranges(pattern: Pattern) -> list[ColumnElement[bool]]:
    lows = [statements.c[each.measure] >= (each.low or 0) for each in pattern.ranges]
    return lows + [statements.c[each.measure] <= each.high for each in pattern.ranges if each.high is not None]


def _has_any(patterns: Sequence[Pattern], plan: Plan) -> ColumnElement[bool]:
    """The study has a statement that meets one of the patterns."""
    if not (patterns := [pattern for pattern in patterns if all(pattern.needs)]):
        return false()
    c = statements.c
    in_text, in_vector = (
        or_(*(and_(has(c.tags, _needs(each), each.forbids), *_in_ranges(each)) for each in patterns))
        for has in (tags.in_text, tags.in_vector)
    )
    own = select(c.id).where(c.study_id == studies.c.id).correlate(studies)
    if plan is Plan.FEW_STUDIES:
        return tags.ByDialect(own.where(in_text).exists(), own.where(in_vector).exists())
    listed = select(c.study_id).where(tags.in_index(c.id, map(_needs, patterns)), in_text)
    # SQLite looks rows up only by a bare column.
    study_id = studies.c.id if plan is Plan.FROM_TAGS else studies.c.id + ""
    return tags.ByDialect(study_id.in_(listed), own.where(in_vector).exists())


def met(condition: Condition, plan: Plan) -> ColumnElement[bool]:
    """For a row of `studies`. A pattern that names no assertion is met by a statement that is present."""
    if isinstance(condition, Pattern):
        return _has_any([condition], plan)
    if isinstance(condition, Without):
        return ~met(condition.part, plan)
    if isinstance(condition, AllOf):
        return and_(true(), *(met(part, plan) for part in condition.parts))
    patterns = [part for part in condition.parts if isinstance(part, Pattern)]
    others = (met(part, plan) for part in condition.parts if not isinstance(part, Pattern))
    return or_(_has_any(patterns, plan), *others)


def excludes(condition: Condition) -> bool:
    """Whether any part of it is met by a report's silence."""
    if isinstance(condition, Pattern | Without):
        return isinstance(condition, Without)
    return any(map(excludes, condition.parts))


def is_indexed(condition: Condition) -> bool:
    """Whether the index of tags lists every study that meets it."""
    if isinstance(condition, Pattern | Without):
        return isinstance(condition, Pattern)
    return (any if isinstance(condition, AllOf) else all)(map(is_indexed, condition.parts))
