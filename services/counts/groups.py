"""Which groups a study counts in, their order, and the filters that list one group's studies. Pure functions."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

from ingest.dicom import codes
from schemas.api.counts import By
from schemas.api.search import Filters
from schemas.periods import first_day, last_day, month_of, months_after
from schemas.records.study import OLDEST
from schemas.study_filter import StudyFilter, terms_of
from stores.ledger.archive.counts import Fact

UNKNOWN = ""
FACTS: dict[By, Fact] = {
    "month": "exam_month",
    "year": "exam_month",
    "modality": "modalities",
    "department": "department",
    "body_part": "body_parts",
    "sex": "sex",
    "age": "age",
}
_BAND_YEARS = 10
_FIRST_MONTH = "1900-01"
_LISTS = {"modality": "modalities", "department": "departments", "body_part": "body_parts"}


def _band(age: int, within: StudyFilter) -> str:
    """A decade, cut to the filter's ages, so that a key never claims ages that were not counted."""
    if age >= OLDEST:
        return f"{OLDEST}+"
    decade = age - age % _BAND_YEARS
    highest = OLDEST if within.age_max is None else within.age_max
    return f"{max(decade, within.age_min or 0)}-{min(decade + _BAND_YEARS - 1, highest)}"


def _by_terms(values: Collection[str], asked: Collection[str] | None, by: By) -> dict[str, list[str]]:
    """A group holds what a filter on its term finds: a study of the lumbar spine counts for the spine too."""
    held = {value: set(terms_of(value)) for value in values}
    named = {term for terms in held.values() for term in terms if asked is None or term in asked}
    found_by = {value: codes.with_wholes(terms) if by == "body_part" else terms for value, terms in held.items()}
    return {value: sorted(named.intersection(terms)) if terms else [UNKNOWN] for value, terms in found_by.items()}


def keys_of(by: By, values: Collection[str], within: StudyFilter) -> dict[str, list[str]]:
    """For each value of the fact, its groups. A filter that names modalities or body parts has only their groups."""
    if by == "modality" or by == "body_part":
        return _by_terms(values, within.modalities if by == "modality" else within.body_parts, by)
    if by == "age":
        return {value: [value and _band(int(value), within)] for value in values}
    return {value: [value[:4] if by == "year" else value] for value in values}


def _months(held: Collection[str], within: StudyFilter, today: date) -> list[str]:
    """Over the period that was asked for, as far as it has passed. An open end is where the studies end."""
    first, last = min(held), max(held)
    if period := within.period:
        first = first if period.first_month < _FIRST_MONTH else period.first_month
        last = last if period.last_month == month_of(date.max) else max(last, min(period.last_month, month_of(today)))
    count = (int(last[:4]) - int(first[:4])) * 12 + int(last[5:]) - int(first[5:]) + 1
    return [months_after(first, n) for n in range(count)]


def in_order(by: By, values: Collection[str], sizes: Mapping[str, Any], within: StudyFilter, today: date) -> list[str]:
    """Time and age run upward and skip nothing. Other groups come largest first. The unknown is last."""
    known = [value for value in values if value]
    if known and by in ("month", "year"):
        keys = [month[:4] if by == "year" else month for month in _months(known, within, today)]
    elif known and by == "age":
        keys = [_band(age, within) for age in range(min(map(int, known)), max(map(int, known)) + 1)]
    else:
        keys = sorted(sorted(filter(None, sizes)), key=sizes.__getitem__, reverse=True)
    return [*dict.fromkeys(keys), *[UNKNOWN] * (UNKNOWN in sizes)]


def _narrowing(filters: Filters, by: By, key: str | None) -> dict[str, Any]:
    if key is None:
        return {"unknown": [*dict.fromkeys([*filters.unknown, "date" if by in ("month", "year") else by])]}
    if by == "finding":
        present = [*dict.fromkeys([*filters.findings.present, key])]
        return {"findings": filters.findings.model_copy(update={"present": present})}
    if by in ("month", "year"):
        first, last = (key, key) if by == "month" else (f"{key}-01", f"{key}-12")
        return {
            "date_from": max(first_day(first), filters.date_from or date.min),
            "date_to": min(last_day(last), filters.date_to or date.max),
        }
    if by == "age":
        lowest, _, highest = key.removesuffix("+").partition("-")
        return {"age_min": int(lowest), "age_max": int(highest) if highest else None}
    return {"sex": key} if by == "sex" else {_LISTS[by]: [key]}


def narrowed(filters: Filters, by: By, key: str | None) -> Filters:
    """The cohort of one of the groups that these filters were counted in."""
    return filters.model_copy(update=_narrowing(filters, by, key))
