"""The API's `filters`, from keyword arguments."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, TypedDict

from radkin_client.records import StudyRef, ids_of
from radkin_client.transport import given, plain

Terms = str | Iterable[str]
"""One, or several."""


class Findings(TypedDict, total=False):
    present: Terms
    negated: Terms
    not_affirmed: Terms
    uncertain: Terms
    include_probable: bool
    include_uncertain: bool
    impression_only: bool
    first_mention: bool


class _Exam(Findings, total=False):
    findings: Findings
    modalities: Terms
    body_parts: Terms


class OtherStudy(_Exam, total=False):
    within_months: int | None


class AnswerFilter(TypedDict, total=False):
    questionnaire: str
    question: int | None
    values: Terms
    at_least: float | None
    at_most: float | None


class Growth(TypedDict, total=False):
    finding: str | None
    min_mm: float
    min_percent: float | None
    max_doubling_days: int | None
    within_months: int | None


class Filters(_Exam, total=False):
    """The fields of `findings` may also stand beside the others: `present="pleural effusion", sex="F"`."""

    departments: Terms
    sex: str | None
    age_min: int | None
    age_max: int | None
    date_from: date | str | None
    date_to: date | str | None
    unknown: Terms
    patient_id: str | None
    followed_by: OtherStudy | None
    preceded_by: OtherStudy | None
    growth: Growth | None
    except_studies: StudyRef | Iterable[StudyRef]
    answers: Iterable[AnswerFilter]


_LISTS = {
    name
    for shape in (Filters, AnswerFilter)
    for name, annotation in shape.__annotations__.items()
    if annotation == Terms
}


def as_sent(filters: Mapping[str, Any]) -> dict[str, Any]:
    """A name that is unknown here is sent as it is. A newer server may know it, and any other refuses it."""
    if (excepted := filters.get("except_studies")) is not None:
        filters = {**filters, "except_studies": ids_of(excepted)}
    return _gathered(_listed(plain(filters)))


def _listed(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _listed(each, key) for key, each in given(**value).items()}
    if isinstance(value, list):
        return [_listed(each) for each in value]
    return [value] if name in _LISTS and isinstance(value, str) else value


def _gathered(fields: dict[str, Any]) -> dict[str, Any]:
    beside = {name: fields.pop(name) for name in Findings.__annotations__ if name in fields}
    if beside:
        if not isinstance(findings := fields.get("findings", {}), dict):
            raise TypeError('`findings` is a dictionary, such as {"present": ["pleural effusion"]}.')
        if twice := beside.keys() & findings.keys():
            raise TypeError(f"`{min(twice)}` is given both by itself and in `findings`.")
        fields["findings"] = findings | beside
    for name in ("followed_by", "preceded_by"):
        if isinstance(fields.get(name), dict):
            fields[name] = _gathered(fields[name])
    return fields
