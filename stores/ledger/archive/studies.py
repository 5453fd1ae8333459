"""Each study's latest revision, de-identified. `ingest.study_states` decides when it changes."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Select, bindparam, false, func, or_, select

from schemas.departments import department_key
from schemas.records.findings import ExtractedFindings
from schemas.records.study import Study
from schemas.study_filter import StudyFilter, delimited
from stores.ledger.archive.exam_months import in_period
from stores.ledger.archive.tables import studies, study_findings
from stores.ledger.database import LISTED, add, put, rows_for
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
    findings: ExtractedFindings | None = None,
    cohort_keys: Iterable[tuple[str, str]] = (),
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
        "reading": _FINDINGS.dump_json(findings, exclude_defaults=True).decode() if findings else None,
    }
    put(db, studies, [row])
    if revision > 1:
        db.execute(study_findings.delete().where(study_findings.c.study_id == study.id))
    add(db, study_findings, [{"study_id": study.id, "finding": key, "assertion": how} for key, how in cohort_keys])


def end(db: Connection, ids: Collection[str], ending: str) -> None:
    """Drop the content. `valid_until` becomes 0 and not now, which a clock that is set back would undo."""
    if not ids:
        return
    ended = {"ended_by": ending, "valid_until": 0, "content": None, "reading": None}
    live = studies.c.id.in_(ids) & _MAY_END
    db.execute(studies.update().where(live).values(revision=studies.c.revision + 1, **ended))
    db.execute(study_findings.delete().where(study_findings.c.study_id.in_(ids)))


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


def _has_finding(key: str, assertion: str) -> ColumnElement[bool]:
    matching = (study_findings.c.finding == key) & (study_findings.c.assertion == assertion)
    return select(study_findings).where(matching, study_findings.c.study_id == studies.c.id).exists()


def conditions(study_filter: StudyFilter, by_id: bool = False) -> list[ColumnElement[bool]]:
    s, c = study_filter, studies.c
    found = [c.valid_until > int(time.time())]
    # Given the bare column, SQLite would rather walk a whole department than look up a hundred ids.
    department = c.department + "" if by_id else c.department
    among: list[tuple[Any, Any]] = [(department, s.departments), (c.id, s.study_ids)]
    found += [column.in_(values) for column, values in among if values is not None]
    outside: list[tuple[Any, Any]] = [(c.id, s.except_studies), (c.patient_id, s.except_patients)]
    found += [column.not_in(values) for column, values in outside if values]
    for column, terms in ((c.modalities, s.modalities), (c.body_parts, s.body_parts)):
        if terms is not None:
            found.append(or_(false(), *(column.contains(delimited(term)) for term in terms)))
    found += [column == value for column, value in ((c.sex, s.sex), (c.patient_id, s.patient_id)) if value is not None]
    found += [] if s.age_min is None else [c.age >= s.age_min]
    found += [] if s.age_max is None else [c.age <= s.age_max]
    found += [in_period(s.period)] if s.period else []
    found += [_has_finding(*finding) for finding in s.findings]
    found += [c.has_report & ~_has_finding(*finding) for finding in s.except_findings]
    return found


def _cohort(study_filter: StudyFilter, one_per_patient: bool) -> Select[Any]:
    newest_first = (studies.c.exam_month.desc().nulls_last(), studies.c.study_date.desc(), studies.c.id)
    cohort = select(studies.c.id).where(*conditions(study_filter))
    if one_per_patient:
        place = func.row_number().over(partition_by=studies.c.patient_id, order_by=newest_first).label("place")
        ranked = cohort.add_columns(place).subquery()
        cohort = select(studies.c.id).where(studies.c.id.in_(select(ranked.c.id).where(ranked.c.place == 1)))
    return cohort.order_by(*newest_first)


def count(db: Connection, study_filter: StudyFilter, one_per_patient: bool = False) -> int:
    counted = func.count(studies.c.patient_id.distinct()) if one_per_patient else func.count()
    return db.execute(select(counted).select_from(studies).where(*conditions(study_filter))).scalar_one()


def page(
    db: Connection, study_filter: StudyFilter, offset: int, limit: int, one_per_patient: bool = False
) -> list[str]:
    """The ids of selected studies, newest first."""
    return list(db.scalars(_cohort(study_filter, one_per_patient).offset(offset).limit(limit)))


def departments(db: Connection, limit: int) -> list[str]:
    return list(db.scalars(select(studies.c.department).distinct().order_by(studies.c.department).limit(limit)))
