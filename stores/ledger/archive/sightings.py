"""The lesions that each report describes. They are linked when asked for, among the studies that the caller may see."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from pydantic import TypeAdapter
from sqlalchemy import Connection, func, select

from schemas.records.lesions import Point, Sighting
from schemas.study_filter import StudyFilter
from stores.ledger.archive.selection import conditions
from stores.ledger.archive.tables import sightings, studies
from stores.ledger.database import LISTED, rows_for

_SIGHTINGS = TypeAdapter(Sequence[Sighting])
# An absorbed study stays searchable for a while, but its heir has its report, perhaps corrected.
_WITH_STUDIES = sightings.join(studies, (studies.c.id == sightings.c.study_id) & studies.c.absorbed_by.is_(None))


def store(db: Connection, study_id: str, seen: Sequence[Sighting]) -> None:
    if seen:
        sizes = [each.size_mm for each in seen if each.size_mm and not each.is_several]
        row = {"study_id": study_id, "least_mm": min(sizes, default=None), "most_mm": max(sizes, default=None)}
        db.execute(sightings.insert(), row | {"content": _SIGHTINGS.dump_json(seen, exclude_defaults=True).decode()})


def delete(db: Connection, study_ids: Collection[str]) -> None:
    db.execute(sightings.delete().where(sightings.c.study_id.in_(study_ids)))


def of_patients(db: Connection, patient_ids: Iterable[str], among: StudyFilter) -> dict[str, list[Point]]:
    c, found = studies.c, defaultdict[str, list[Point]](list)
    query = select(c.id, c.patient_id, c.study_date, c.modalities, sightings.c.content).select_from(_WITH_STUDIES)
    for row in rows_for(db, query.where(c.patient_id.in_(LISTED), *conditions(among, by_id=True)), patient_ids):
        modality = row.modalities.split("|")[1]
        found[row.patient_id] += [
            Point(row.id, row.study_date, modality, each) for each in _SIGHTINGS.validate_json(row.content)
        ]
    return found


def patients_who_may_have_grown(db: Connection, among: StudyFilter, by_mm: float) -> set[str]:
    """Those with measurements on two days or more, of which two differ by so much."""
    spread = func.max(sightings.c.most_mm) - func.min(sightings.c.least_mm)
    query = select(studies.c.patient_id).select_from(_WITH_STUDIES).group_by(studies.c.patient_id)
    query = query.where(sightings.c.most_mm.is_not(None), *conditions(among, by_id=True))
    return set(db.scalars(query.having(func.count(studies.c.study_date.distinct()) > 1, spread > by_mm - 0.01)))
