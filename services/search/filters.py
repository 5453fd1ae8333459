"""A request's filters, within the caller's scope, as one `StudyFilter`."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from sqlalchemy import Connection

from encoders.language import Language
from ingest.dicom import codes
from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.search import Filters, OtherStudy
from schemas.records.statements import AllOf
from schemas.settings import Settings
from schemas.study_filter import Related, StudyFilter
from services.access.authorization import department_keys, scope
from services.cohorts import model_answers
from services.cohorts.criteria import criteria_of
from services.lesions.cohort import with_growth
from services.search import ages, periods
from stores.ledger.archive import studies
from stores.ledger.identity import patients, records

_MONTH_DAYS = 365.25 / 12
_ANY_TIME = 10**7


def _departments(settings: Settings, names: Sequence[str], granted: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if not names:
        return granted
    return tuple(key for key in department_keys(settings, names) if granted is None or key in granted)


def _of_kind(
    language: Language, granted: StudyFilter, given: Filters | OtherStudy, field: str = "findings"
) -> StudyFilter:
    """A modality or body part that Radkin has no term for matches nothing."""
    modalities = tuple(codes.modality(name) or name.strip().upper() for name in given.modalities)
    conditions = [criterion.condition for criterion in criteria_of(language, given.findings, field)]
    stating = (
        replace(granted, findings=AllOf(tuple(conditions)), lexicon=language.fingerprint) if conditions else granted
    )
    return replace(
        stating,
        modalities=tuple(name for name in modalities if name.isascii() and name.isalnum()) if modalities else None,
        body_parts=codes.with_subparts(codes.body_parts(*given.body_parts)) if given.body_parts else None,
        # A first mention is the first in any study that the caller may see, whatever the other filters say.
        first_among=stating if given.findings.first_mention else None,
    )


def _related(language: Language, granted: StudyFilter, name: str, other: OtherStudy) -> Related:
    days = ceil(other.within_months * _MONTH_DAYS) if other.within_months else _ANY_TIME
    among = _of_kind(language, granted, other, f"{name}.findings")
    return Related(among, 1, days) if name == "followed_by" else Related(among, -days, -1)


def _excluded(db: Connection, study_ids: Sequence[str]) -> tuple[str, ...]:
    """A report stays excluded when it joins its images, and so gets another id."""
    heirs = (records.current_study(db, study_id) for study_id in studies.absorbed_among(db, study_ids))
    return (*study_ids, *filter(None, heirs))


def study_filter_of(context: Context, db: Connection, caller: Caller, filters: Filters) -> StudyFilter:
    settings, language = context.settings, context.language
    granted = scope(settings, caller)
    ages.require_answerable(filters)
    undated = replace(
        _of_kind(language, granted, filters),
        departments=_departments(settings, filters.departments, granted.departments),
        sex=filters.sex,
        age_min=filters.age_min,
        age_max=filters.age_max,
        unknown=tuple(filters.unknown),
        patient_id=filters.patient_id and patients.current_id(db, filters.patient_id),
        except_studies=_excluded(db, filters.except_studies),
        related=tuple(_related(language, granted, *other) for other in filters.other_studies.items()),
        answers=model_answers.conditions_of(context, db, caller, filters.answers),
    )
    undated = with_growth(language, db, undated, granted, filters.growth)
    return periods.within(context.vault, db, caller, undated, filters.date_from, filters.date_to)
