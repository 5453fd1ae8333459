"""A request's filters, within the caller's scope, as one `StudyFilter`."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from encoders.language import Language
from ingest.dicom import codes
from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.search import Filters
from schemas.errors import BadQuery
from schemas.settings import Settings
from schemas.study_filter import StudyFilter
from services.access.authorization import department_keys, scope
from services.search import ages, periods
from stores.ledger.identity import patients


def _finding_keys(language: Language, field: str, phrases: Sequence[str]) -> list[str]:
    try:
        return [language.cohort_key(phrase) for phrase in phrases]
    except BadQuery as error:
        raise BadQuery("filters.findings." + field, str(error)) from None


def _departments(settings: Settings, names: Sequence[str], granted: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if not names:
        return granted
    return tuple(key for key in department_keys(settings, names) if granted is None or key in granted)


def study_filter_of(context: Context, db: Connection, caller: Caller, filters: Filters) -> StudyFilter:
    """A modality or body part that Radkin has no term for matches nothing."""
    settings, language = context.settings, context.language
    granted = scope(settings, caller)
    ages.require_answerable(filters)
    present, negated, not_affirmed = (_finding_keys(language, field, phrases) for field, phrases in filters.findings)
    modalities = tuple(codes.modality(name) or name.strip().upper() for name in filters.modalities)
    undated = replace(
        granted,
        departments=_departments(settings, filters.departments, granted.departments),
        modalities=tuple(name for name in modalities if name.isascii() and name.isalnum()) if modalities else None,
        body_parts=codes.with_subparts(codes.body_parts(*filters.body_parts)) if filters.body_parts else None,
        sex=filters.sex,
        age_min=filters.age_min,
        age_max=filters.age_max,
        patient_id=filters.patient_id and patients.current_id(db, filters.patient_id),
        findings=(*((key, "present") for key in present), *((key, "absent") for key in negated)),
        except_findings=tuple((key, "present") for key in (*negated, *not_affirmed)),
    )
    return periods.within(context.vault, db, caller, undated, filters.date_from, filters.date_to)
