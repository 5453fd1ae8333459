"""The options that make `filters`, which `radkin search` and `radkin counts` share."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from schemas.errors import BadQuery


def _filter(*names: str, about: str) -> Any:
    return typer.Option(*names, help=about, rich_help_panel="Filters", show_default=False)


def _cohort(*names: str, about: str) -> Any:
    return typer.Option(*names, help=about, rich_help_panel="Cohorts", show_default=False)


def _answer(typed: str) -> dict[str, Any]:
    if not (found := re.fullmatch(r"(\w+)(?::(\d+)(?:(=|>=|<=)(.+))?)?", typed)):
        raise BadQuery("answer", "Write it as ID, ID:1, ID:1=yes, ID:1=left|right or ID:1>=10.")
    given, bound = {"questionnaire": found[1], "question": found[2]}, {">=": "at_least", "<=": "at_most"}.get(found[3])
    return given | ({bound: found[4]} if bound else {"values": found[4].split("|") if found[4] else []})


def _filters(
    department: Annotated[list[str] | None, _filter(about="Only studies of this department. May be repeated.")] = None,
    modality: Annotated[list[str] | None, _filter(about="Only this modality, such as CT or MR.")] = None,
    body_part: Annotated[list[str] | None, _filter(about="Only this body part, such as CHEST.")] = None,
    sex: Annotated[str | None, _filter(about="Only this sex: F, M or O.")] = None,
    age_min: Annotated[int | None, _filter(about="The lowest age, in years. 90 means 90 and over.")] = None,
    age_max: Annotated[int | None, _filter(about="The highest age, in years, up to 89.")] = None,
    date_from: Annotated[str | None, _filter(about="From the real month of this day, as YYYY-MM-DD.")] = None,
    date_to: Annotated[str | None, _filter(about="Up to the real month of this day, as YYYY-MM-DD.")] = None,
    unknown: Annotated[list[str] | None, _filter(about="Only without a date, modality, body_part, sex or age.")] = None,
    patient_id: Annotated[str | None, _filter(about="A pseudonym, as hits give it.")] = None,
    present: Annotated[list[str] | None, _cohort(about="A finding that the report affirms. May be repeated.")] = None,
    negated: Annotated[list[str] | None, _cohort(about="A finding that the report denies.")] = None,
    not_affirmed: Annotated[list[str] | None, _cohort(about="A finding that the report does not affirm.")] = None,
    uncertain: Annotated[list[str] | None, _cohort(about="A finding that the report cannot exclude.")] = None,
    no_probable: Annotated[bool, _cohort("--no-probable", about="A probable finding is not --present.")] = False,
    with_uncertain: Annotated[bool, _cohort("--with-uncertain", about="An uncertain finding is --present.")] = False,
    impression_only: Annotated[bool, _cohort("--impression-only", about="Read only the impression.")] = False,
    first_mention: Annotated[bool, _cohort("--first-mention", about="Only a patient's first such study.")] = False,
    followed_by: Annotated[list[str] | None, _cohort(about="A finding that a later study affirms.")] = None,
    preceded_by: Annotated[list[str] | None, _cohort(about="A finding that an earlier study affirms.")] = None,
    within_months: Annotated[int | None, _cohort(about="How far away that later or earlier study may be.")] = None,
    grown: Annotated[str | None, _cohort(about="A lesion that measures more than in an earlier study.")] = None,
    grown_mm: Annotated[float | None, _cohort(about="The least growth, in mm. It is 2 or more.")] = None,
    grown_percent: Annotated[float | None, _cohort(about="The least growth, in per cent of the diameter.")] = None,
    doubling_days: Annotated[int | None, _cohort(about="The longest volume doubling time.")] = None,
    answer: Annotated[
        list[str] | None, _cohort(about="A model's answer, by questionnaire and question: ID:1=yes or ID:2>=10.")
    ] = None,
    exclude: Annotated[list[str] | None, _cohort(about="The id of a study to leave out.")] = None,
) -> dict[str, Any]:
    filters = {"departments": department or [], "modalities": modality or [], "body_parts": body_part or []}
    bounds = {"sex": sex, "age_min": age_min, "age_max": age_max, "date_from": date_from, "date_to": date_to}
    options = {
        "include_probable": not no_probable,
        "include_uncertain": with_uncertain,
        "impression_only": impression_only,
    }
    phrases = {"present": present, "negated": negated, "not_affirmed": not_affirmed, "uncertain": uncertain}
    findings = {name: given or [] for name, given in phrases.items()} | options | {"first_mention": first_mention}
    others: dict[str, Any] = {
        name: {"findings": {"present": given, **options}, "within_months": within_months}
        for name, given in (("followed_by", followed_by), ("preceded_by", preceded_by))
        if given
    }
    growth = {"finding": grown, "min_mm": grown_mm, "min_percent": grown_percent, "max_doubling_days": doubling_days}
    if asked := {name: given for name, given in growth.items() if given is not None}:
        others["growth"] = {**asked, "within_months": within_months}
    if within_months is not None and not others:
        raise BadQuery("within-months", "Give --followed-by, --preceded-by or --grown too.")
    cohort = {"findings": findings, **others, "except_studies": exclude or [], "answers": [*map(_answer, answer or ())]}
    return {**filters, **bounds, "unknown": unknown or [], "patient_id": patient_id, **cohort}


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its parameter `filters`. Typer reads them from the signature."""
    shared, own = inspect.signature(_filters).parameters, inspect.signature(command).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        filters = _filters(**{name: given.pop(name) for name in shared})
        command(filters, **given)

    parameters = [*(each for name, each in own.items() if name != "filters"), *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
