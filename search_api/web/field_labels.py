"""The fields of requests, as the pages label them. An error uses the label, which is what its reader sees."""

from collections.abc import Mapping
from typing import Any

from schemas.errors import BadQuery, RadkinError, Unavailable, outage
from schemas.messages import Message, located, plain_fault

_LABELS = {
    "text": Message("Search"),
    "like": Message("More like this"),
    "match": Message("More like this"),
    "age_min": Message("Lowest age"),
    "age_max": Message("Highest age"),
    "date_from": Message("Date from"),
    "since": Message("Date from"),
    "date_to": Message("Date to"),
    "until": Message("Date to"),
    "patient_id": Message("This patient"),
    "modalities": Message("Modality"),
    "body_parts": Message("Body part"),
    "departments": Message("Department"),
    "present": Message("The report affirms"),
    "negated": Message("It denies"),
    "not_affirmed": Message("It does not affirm"),
    "uncertain": Message("It cannot exclude"),
    "within_months": Message("Within months"),
    "finding": Message("The lesion"),
    "min_mm": Message("By at least, in mm"),
    "min_percent": Message("By at least, in per cent"),
    "max_doubling_days": Message("Doubling within days"),
    "except_studies": Message("Exclude"),
    "questions": Message("Questions"),
    "choices": Message("The choices, one on each line"),
    "at_least": Message("At least"),
    "at_most": Message("At most"),
    "values": Message("The answer contains"),
    "size": Message("Studies to draw at random"),
    "real_id": Message("Patient id or accession number"),
    "reason": Message("Reason, for the audit"),
    "study_id": Message("Study"),
    "study_ids": Message("Study"),
    "other_study_id": Message("The other study"),
    "subject": Message("Item"),
    "subjects": Message("Item"),
    "to": Message("E-mail address"),
    "entry": Message("Entry number"),
    "page": Message("Page number"),
    "quarantine": Message("Page number"),
    "conflicts": Message("Page number"),
    "doubted": Message("Page number"),
    "unpaired": Message("Page number"),
} | dict.fromkeys(("region", "x", "y", "width", "height", "image"), Message("Search a region"))
_WHOLES = ("body", "query", "path", "filters", "findings")
"""A fault of one of these concerns several fields, and names them itself."""


def field_of(fault: Mapping[str, Any]) -> str:
    return next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "")


def labelled(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, after its field's label and its entry's number. It does not quote the input."""
    field, reason = field_of(fault), plain_fault(fault)
    if fault["loc"] and isinstance(index := fault["loc"][-1], int):
        reason = located(Message("Entry {number}", number=index + 1), reason)
    if not field or field in _WHOLES:
        return reason
    return located(_LABELS.get(field) or Message(field.replace("_", " ").capitalize()), reason)


def told(error: RadkinError) -> str:
    """What a page says of an error. A faulty phrase of a cohort comes after the label of its box."""
    if isinstance(error, BadQuery) and error.field.startswith("filters.findings."):
        label = _LABELS.get(error.field.rpartition(".")[2])
        return located(label, error) if label else str(error)
    return outage(error) if isinstance(error, Unavailable) else str(error)
