"""A cohort's conditions as form fields. Their names are paths in `filters`, such as `followed_by.findings.present`.

The study's own findings go without `findings.`.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ValidationError

from schemas.api.search import (
    MAX_ANSWER_FILTERS,
    MAX_MONTHS,
    PHRASE_LISTS,
    AnswerFilter,
    CountedClause,
    Filters,
    Growth,
)
from schemas.errors import BadQuery
from schemas.records.findings import Clause
from search_api.web.page import Page
from services.cohorts.model_answers import label_of
from services.search import chips

CONDITIONS = ("findings", "followed_by", "preceded_by", "growth", "answers", "except_studies")
_SWITCHES = ("include_uncertain", "impression_only", "first_mention")
_COMMA = re.compile(r"[;，；]|,(?!\d)")


class CohortFields(BaseModel):
    """As in `filters`, but not checked yet."""

    findings: dict[str, Any] = {}
    followed_by: dict[str, Any] = {}
    preceded_by: dict[str, Any] = {}
    growth: dict[str, Any] = {}
    answers: list[dict[str, Any]] = []
    except_studies: list[str] = []

    @property
    def conditions(self) -> list[tuple[str, str]]:
        """The name and value of each field that would submit them again."""
        pairs = [pair for name in CONDITIONS[:-2] for pair in _as_fields(name, getattr(self, name))]
        pairs += [("answers", json.dumps(each)) for each in self.answers]
        return [*pairs, ("except_studies", " ".join(self.except_studies))] if self.except_studies else pairs

    def given(self, name: str) -> list[str]:
        return [value for each, value in self.conditions if each == _field(name)]


def _field(path: str) -> str:
    return path.removeprefix("findings.")


def _as_fields(path: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _as_fields(f"{path}.{name}", inner)
    elif isinstance(value, list):
        yield from ((_field(path), each) for each in value)
    else:
        yield _field(path), str(value).lower() if isinstance(value, bool) else str(value)


def _phrases(page: Page, path: str, name: str) -> list[str]:
    typed = page.fields(_field(f"{path}.{name}"))
    # "Effusion, pneumothorax" in these boxes means neither, where as one phrase it would mean not both.
    split = [part for each in typed for part in _COMMA.split(each)] if name in ("negated", "not_affirmed") else typed
    return [each.strip() for each in split if each.strip()]


def _findings(page: Page, path: str) -> dict[str, Any]:
    if not (phrases := {name: found for name in PHRASE_LISTS if (found := _phrases(page, path, name))}):
        return {}
    switches = {name: True for name in _SWITCHES if page.field(_field(f"{path}.{name}"))}
    return phrases | switches | ({"include_probable": False} if page.field(_field(f"{path}.include_probable")) else {})


def _other_study(page: Page, path: str) -> dict[str, Any]:
    parts: dict[str, Any] = {name: page.fields(f"{path}.{name}") for name in ("modalities", "body_parts")}
    parts |= {"findings": _findings(page, f"{path}.findings"), "within_months": page.field(f"{path}.within_months")}
    return {name: value for name, value in parts.items() if value}


def _answer(field: str) -> dict[str, Any]:
    """The pages write these fields, as JSON."""
    try:
        return AnswerFilter.model_validate_json(field).model_dump(exclude_defaults=True)
    except ValidationError:
        raise BadQuery("filters.answers", "It is not valid.") from None


def answer_conditions(page: Page, form: CohortFields) -> list[dict[str, Any]]:
    """Each with its field's value, and with its question or else its questionnaire's name."""
    return [
        {"field": json.dumps(each), "given": each, "label": label_of(page.context, page.caller, AnswerFilter(**each))}
        for each in form.answers
    ]


def submitted(page: Page) -> dict[str, Any]:
    answers = [_answer(each) for each in page.fields("answers")[: MAX_ANSWER_FILTERS + 1]]
    others = {name: _other_study(page, name) for name in ("followed_by", "preceded_by")}
    others["growth"] = {name: value for name in Growth.model_fields if (value := page.field(f"growth.{name}").strip())}
    return {
        "findings": _findings(page, "findings"),
        **others,
        "answers": answers,
        "except_studies": page.field("except_studies").split(),
    }


def of_filters(filters: Filters) -> dict[str, Any]:
    given = filters.model_dump(include=set(CONDITIONS), exclude_defaults=True)
    given |= {"growth": filters.growth.model_dump(exclude_none=True)} if filters.growth else {}
    # A form cannot tell "any other study" from no condition, unless it gives a time.
    return given | {name: {"within_months": MAX_MONTHS} for name in filters.other_studies if not given[name]}


@dataclass(frozen=True)
class Understood:
    """How one phrase was read."""

    field: str
    phrase: str
    chips: list[chips.Chip]
    as_text: tuple[str, ...]


def understood(page: Page, clauses: Sequence[Clause]) -> list[Understood]:
    counted = (clause for clause in clauses if isinstance(clause, CountedClause))
    return [
        Understood(field, phrase, [chips.chip(page.context.language, page.locale, each) for each in group], as_text)
        for (field, phrase, as_text), group in groupby(counted, lambda each: (each.field, each.phrase, each.as_text))
    ]
