"""Each study's latest revision, de-identified. `ingest.study_states` decides when it changes."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import CTE, ColumnElement, Connection, FromClause, Select, bindparam, func, or_, select

from schemas.departments import department_key
from schemas.records.findings import ExtractedFindings
from schemas.records.statements import Reading
from schemas.records.study import Study
from schemas.study_filter import Related, StudyFilter, delimited
from stores.ledger.archive import sightings, statements
from stores.ledger.archive.selection import conditions as conditions
from stores.ledger.archive.selection import days_to, others
from stores.ledger.archive.tables import studies
from stores.ledger.database import LISTED, put, rows_for
from stores.ledger.tables import delete_with_parts

_STUDY, _FINDINGS = TypeAdapter(Study), TypeAdapter(ExtractedFindings)
HIDDEN = "hidden"
_MAY_END = studies.c.ended_by.is_(None) | (studies.c.ended_by == HIDDEN)


@dataclass(frozen=True)
class StudyRow:
    id: str
    revision: int
    valid_until: int
    rules: str
    """Names the scrubber, lexicon and settings that it was de-identified with."""
    content: str | None
    findings: str | None
    """The report's extracted findings, in JSON."""

    @cached_property
    def study(self) -> Study:
        return _STUDY.validate_json(self.content or "")


_ROW = select(*(studies.c[name] for name in ("id", "revision", "valid_until", "rules", "content", "reading")))
BY_IDS = _ROW.where(studies.c.id.in_(LISTED))


def get(db: Connection, ids: Iterable[str], study_filter: StudyFilter | None = None) -> dict[str, StudyRow]:
    """The studies with these ids; with a filter, only those that are valid and in it."""
    query = BY_IDS.where(*conditions(study_filter, by_id=True)) if study_filter else BY_IDS
    return {row.id: StudyRow(*row) for row in rows_for(db, query, ids)}


def among(db: Connection, ids: Iterable[str], study_filter: StudyFilter) -> set[str]:
    """Those of the ids whose studies are valid and selected."""
    query = select(studies.c.id).where(studies.c.id.in_(LISTED), *conditions(study_filter, by_id=True))
    return {row.id for row in rows_for(db, query, ids)}


def revisions(db: Connection, ids: Iterable[str]) -> dict[str, int]:
    rows = rows_for(db, select(studies.c.id, studies.c.revision).where(studies.c.id.in_(LISTED)), ids)
    return {row.id: row.revision for row in rows}


class Fate(NamedTuple):
    ended_by: str | None
    expires_at: int


_FATES = select(studies.c.ended_by, studies.c.expires_at).where(
    (studies.c.id == bindparam("study")) | (studies.c.patient_id == bindparam("patient"))
)
_ANY = select(studies.c.id).limit(1)


def fates(db: Connection, study_id: str, patient_id: str = "") -> list[Fate]:
    """Of a study if it is stored, and of a patient's studies."""
    return [Fate(*row) for row in db.execute(_FATES, {"study": study_id, "patient": patient_id})]


def any_stored(db: Connection) -> bool:
    return db.scalar(_ANY) is not None


def set_expires_at(db: Connection, study_id: str, at: int) -> None:
    db.execute(studies.update().where(studies.c.id == study_id).values(expires_at=at))


def set_real_date(db: Connection, study: Study) -> None:
    """The index holds no real date, so this is no new revision."""
    dated = {"exam_month": study.facts.exam_month, "masked_day": study.facts.masked_day}
    db.execute(studies.update().where(studies.c.id == study.id), {**dated, "content": _STUDY.dump_json(study).decode()})


def expire_hidden(db: Connection) -> None:
    db.execute(studies.update().where(studies.c.ended_by == HIDDEN).values(expires_at=0))


def save(
    db: Connection,
    study: Study,
    revision: int,
    valid_until: int,
    rules: str,
    reading: Reading | None = None,
) -> None:
    facts = study.facts
    row = {
        "id": study.id,
        "revision": revision,
        "ended_by": None,
        "valid_until": valid_until,
        "expires_at": valid_until,
        "derived_at": time.time(),
        "rules": rules,
        "patient_id": facts.patient_id,
        "department": department_key(facts.department),
        "modalities": delimited(*facts.modalities),
        "body_parts": delimited(*facts.body_parts),
        "sex": facts.sex,
        "age": facts.age,
        "study_date": facts.study_date,
        "exam_month": facts.exam_month,
        "masked_day": facts.masked_day,
        "has_report": study.report is not None,
        "has_images": bool(study.images),
        "content": _STUDY.dump_json(study).decode(),
        "reading": _FINDINGS.dump_json(reading.extracted, exclude_defaults=True).decode() if reading else None,
    }
    put(db, studies, [row])
    if revision > 1:
        statements.delete(db, [study.id])
        sightings.delete(db, [study.id])
    sightings.store(db, study.id, reading.sightings if reading else ())
    statements.store(db, study.id, reading.statements if reading else ())


def end(db: Connection, ids: Collection[str], ending: str) -> None:
    """Drop the content. `valid_until` becomes 0 and not now, which a clock that is set back would undo."""
    if not ids:
        return
    ended = {"ended_by": ending, "valid_until": 0, "content": None, "reading": None}
    live = studies.c.id.in_(ids) & _MAY_END
    db.execute(studies.update().where(live).values(revision=studies.c.revision + 1, **ended))
    statements.delete(db, ids)
    sightings.delete(db, ids)


def delete(db: Connection, ids: Collection[str]) -> None:
    delete_with_parts(db, studies.c.id, ids)


def set_absorbed_by(db: Connection, study_id: str, by: str | None) -> None:
    db.execute(studies.update().where(studies.c.id == study_id).values(absorbed_by=by))


def absorbed_by(db: Connection, ids: Collection[str]) -> list[str]:
    return list(db.scalars(select(studies.c.id).where(studies.c.absorbed_by.in_(ids), _MAY_END)))


def with_other_rules(db: Connection, rules: str, also_ended_by: str) -> list[str]:
    kept = studies.c.ended_by.is_(None) | ((studies.c.ended_by == also_ended_by) & studies.c.absorbed_by.is_(None))
    return list(db.scalars(select(studies.c.id).where(studies.c.rules != rules, kept)))


def ruled_out(db: Connection, departments: Collection[str], modalities: Collection[str]) -> list[str]:
    """The studies that have expired, withdrawn ones too, those that are hidden, and those of these kinds."""
    of_modalities = (studies.c.modalities.contains(delimited(name)) for name in modalities)
    c, now = studies.c, int(time.time())
    expired = (c.expires_at <= now) | (c.ended_by.is_(None) & (c.valid_until <= now))
    ruled = or_(expired, c.ended_by == HIDDEN, c.department.in_(departments), *of_modalities)
    return list(db.scalars(select(studies.c.id).where(ruled, studies.c.absorbed_by.is_(None))))


def _read_otherwise(lexicon: str) -> list[ColumnElement[bool]]:
    """The two ranges of the index in which `rules` does not begin with this fingerprint, whatever the collation."""
    standing = studies.c.ended_by.is_(None)
    return [standing & (studies.c.rules < lexicon), standing & (studies.c.rules > lexicon + "z" * 8)]


def unread(db: Connection, lexicon: str) -> list[str]:
    """The studies that were last read with another lexicon."""
    return [each for outside in _read_otherwise(lexicon) for each in db.scalars(select(studies.c.id).where(outside))]


def count_unread(db: Connection, lexicon: str, study_filter: StudyFilter) -> int:
    """Those of them that have a report, and are in the filter."""
    counted = select(func.count()).where(studies.c.has_report, *conditions(study_filter, by_id=True))
    return sum(db.execute(counted.where(outside)).scalar_one() for outside in _read_otherwise(lexicon))


class Size(NamedTuple):
    studies: int
    patients: int


def _members(study_filter: StudyFilter) -> CTE:
    c = studies.c
    return select(c.id, c.patient_id, c.exam_month, c.study_date).where(*conditions(study_filter)).cte("members")


def _newest_first(members: CTE, one_per_patient: bool) -> Select[Any]:
    def order(rows: FromClause) -> list[Any]:
        return [rows.c.exam_month.desc().nulls_last(), rows.c.study_date.desc(), rows.c.id]

    if not one_per_patient:
        return select(members.c.id).order_by(*order(members))
    place = func.row_number().over(partition_by=members.c.patient_id, order_by=order(members)).label("place")
    ranked = select(members, place).subquery()
    return select(ranked.c.id).where(ranked.c.place == 1).order_by(*order(ranked))


def count(db: Connection, study_filter: StudyFilter) -> int:
    return db.execute(select(func.count()).select_from(studies).where(*conditions(study_filter))).scalar_one()


def size(db: Connection, study_filter: StudyFilter) -> Size:
    counts = select(func.count(), func.count(studies.c.patient_id.distinct()))
    return Size(*db.execute(counts.where(*conditions(study_filter))).one())


def page(
    db: Connection, study_filter: StudyFilter, offset: int, limit: int, one_per_patient: bool = False
) -> list[str]:
    """The ids of selected studies, newest first."""
    return list(db.scalars(_newest_first(_members(study_filter), one_per_patient).offset(offset).limit(limit)))


def counted_page(
    db: Connection, study_filter: StudyFilter, offset: int, limit: int, one_per_patient: bool = False
) -> tuple[list[str], Size]:
    """`page` and `size`, for which the studies are selected only once."""
    members = _members(study_filter)
    totals = (func.count(), func.count(members.c.patient_id.distinct()))
    counts = (select(each).select_from(members).correlate(None).scalar_subquery() for each in totals)
    rows = db.execute(_newest_first(members, one_per_patient).add_columns(*counts).offset(offset).limit(limit)).all()
    if not rows:
        return [], size(db, study_filter) if offset or not limit else Size(0, 0)
    return [row.id for row in rows], Size(*rows[0][1:])


def selected(db: Connection, study_filter: StudyFilter, limit: int | None = None) -> list[str]:
    """The ids of selected studies, in no order."""
    return list(db.scalars(select(studies.c.id).where(*conditions(study_filter)).limit(limit)))


def at_random(db: Connection, study_filter: StudyFilter, limit: int) -> list[str]:
    return list(db.scalars(select(studies.c.id).where(*conditions(study_filter)).order_by(func.random()).limit(limit)))


def nearest_related(db: Connection, ids: Iterable[str], related: Related) -> dict[str, StudyRow]:
    """For each of these studies, the one that meets `related` and is closest to it in time."""
    other = others(related.among, by_id=True)
    days = days_to(other)
    pairs = select(studies.c.id, other.c.id.label("other_id")).where(other.c.patient_id == studies.c.patient_id)
    pairs = pairs.where(studies.c.id.in_(LISTED), days.between(related.first_day, related.last_day))
    farthest_first = rows_for(db, pairs.order_by(func.abs(days).desc(), other.c.id), ids)
    nearest = {pair.id: pair.other_id for pair in farthest_first}
    rows = get(db, set(nearest.values()))
    return {own: rows[found] for own, found in nearest.items()}


def absorbed_among(db: Connection, ids: Iterable[str]) -> list[str]:
    query = select(studies.c.id).where(studies.c.id.in_(LISTED), studies.c.absorbed_by.is_not(None))
    return [row.id for row in rows_for(db, query, ids)]


def departments(db: Connection, limit: int) -> list[str]:
    return list(db.scalars(select(studies.c.department).distinct().order_by(studies.c.department).limit(limit)))
