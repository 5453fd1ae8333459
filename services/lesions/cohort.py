"""The studies in which a lesion has measurably grown, for a cohort."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil, inf

from sqlalchemy import Connection

from encoders.language import Language
from schemas.api.search import Growth
from schemas.records.follow_up import DAYS_IN_MONTH
from schemas.records.lesions import Change, Point
from schemas.records.statements import met_by
from schemas.study_filter import StudyFilter
from services.cohorts.criteria import growth_criteria
from services.lesions.growth import changes_to, doubling_days
from services.lesions.linking import link
from stores.ledger.archive import sightings, statements
from stores.ledger.database import chunks


def _is_enough(asked: Growth, change: Change) -> bool:
    return (
        change.mm >= asked.min_mm
        and change.percent >= (asked.min_percent or 0)
        and (not asked.within_months or change.days <= ceil(asked.within_months * DAYS_IN_MONTH))
        and (doubling_days(change) or inf) <= (asked.max_doubling_days or inf)
    )


def _growths(asked: Growth, points: Iterable[Point]) -> Iterator[Change]:
    """For each point, from the latest earlier one since which it has grown enough."""
    for track in link(points):
        for point in track.points[1:]:
            yield from [change for change in changes_to(track.points, point) if _is_enough(asked, change)][-1:]


def grown(language: Language, db: Connection, granted: StudyFilter, asked: Growth) -> tuple[Change, ...]:
    """One change for each such study. Only the studies in `granted` are linked, as on the patient's timeline."""
    condition, found = growth_criteria(language, asked)[0].condition, dict[str, Change]()
    for patient_ids in chunks(sightings.patients_who_may_have_grown(db, granted, asked.min_mm)):
        of_patients = sightings.of_patients(db, patient_ids, granted).values()
        changes = [change for points in of_patients for change in _growths(asked, points)]
        stated = statements.of_studies(db, {change.later.study_id for change in changes} if asked.finding else ())
        for change in sorted(changes, key=lambda change: change.mm):
            own = [each for each in stated[change.later.study_id] if each.finding in change.later.sighting.findings]
            if met_by(condition, own, ["present"]) is not None:
                found[change.later.study_id] = change
    return tuple(found.values())


def with_growth(
    language: Language, db: Connection, study_filter: StudyFilter, granted: StudyFilter, asked: Growth | None
) -> StudyFilter:
    if asked is None:
        return study_filter
    return replace(study_filter, grown=grown(language, db, replace(granted, patient_id=study_filter.patient_id), asked))
