"""Milvus filter expressions. Every value is escaped, so none can change what a filter means."""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from urllib.parse import quote

from schemas.study_filter import StudyFilter

UNKNOWN = -1
"""An age or a date that the study does not give. Milvus Lite has no usable nulls."""
_MAX_LISTED = 5000


def day_number(day: date | None) -> int:
    return day.toordinal() if day else UNKNOWN


def escape(value: str) -> str:
    """Percent-encoded, in rows and filters alike.

    Lite reads no escapes, and Milvus 2.5's parser turns a Chinese character beyond U+FFFF into another one.
    """
    return quote(value, safe=" ", errors="surrogatepass")


def _quoted(value: str) -> str:
    return f'"{escape(value)}"'


def quoted_list(values: Iterable[str]) -> str:
    return f"[{', '.join(map(_quoted, values))}]"


def _between(field: str, low: int | None, high: int | None) -> list[str]:
    if low is None and high is None:
        return []
    return [f"{field} >= {low or 0}", *([] if high is None else [f"{field} <= {high}"])]


def expression(study_filter: StudyFilter, has_any_term: Callable[[str, Sequence[str]], str]) -> str:
    """`study_filter` must not be empty. Every expression checks `valid_until`."""
    clauses = [f"valid_until > {int(time.time())}"]
    among = {"department": study_filter.departments, "study_id": study_filter.study_ids}
    clauses += [f"{field} in {quoted_list(values)}" for field, values in among.items() if values]
    outside = {"study_id": study_filter.except_studies, "patient_id": study_filter.except_patients}
    clauses += [f"{field} not in {quoted_list(values)}" for field, values in outside.items() if values]
    holding = {"modalities": study_filter.modalities, "body_parts": study_filter.body_parts}
    clauses += [has_any_term(field, terms) for field, terms in holding.items() if terms]
    equal = {"sex": study_filter.sex, "patient_id": study_filter.patient_id}
    clauses += [f"{field} == {_quoted(value)}" for field, value in equal.items() if value is not None]
    clauses += _between("age", study_filter.age_min, study_filter.age_max)
    first, last = (day.toordinal() if day else None for day in (study_filter.shown_from, study_filter.shown_to))
    clauses += _between("study_day", first, last)
    period = study_filter.period
    if period and period.is_listed and len(period.in_cut_months) <= _MAX_LISTED:
        # A few days are a small part of the studies with such shifted dates, so it pays to name them.
        clauses.append(f"study_id in {quoted_list(period.in_cut_months or ('',))}")
    return " and ".join(clauses)
