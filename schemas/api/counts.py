"""Counts of studies and patients, in groups."""

from typing import Literal

from pydantic import BaseModel, Field

from schemas.api.notices import Answer
from schemas.api.search import CountedClause, Filters, Request

By = Literal["month", "year", "modality", "department", "body_part", "sex", "age", "finding"]
FINDINGS, MAX_FINDINGS = 50, 200


class CountsRequest(Request):
    filters: Filters = Filters()
    by: By | None = Field(None, description="What to group by. Without it, the answer has only the totals.")
    top: int = Field(FINDINGS, ge=1, le=MAX_FINDINGS, description="By finding: how many of the commonest to count.")


class Group(BaseModel):
    key: str | None = Field(
        description="Such as `2024-03`, `2024`, `CT`, `F`, `60-69`, `90+` or `pleural effusion`. Null for the studies "
        "that lack the fact."
    )
    studies: int
    patients: int
    of: int = Field(description="The group's studies without `filters.findings`, so `studies / of` is a rate.")


class Totals(Answer):
    studies: int
    patients: int
    of: int = Field(description="The studies without `filters.findings`.")
    understood: list[CountedClause] = Field([], description="How the filters' phrases were read.")


class Counts(Totals):
    groups: list[Group] = Field(description="A study may be in several by modality, body part or finding.")


class Breakdowns(Totals):
    groups: dict[By, list[Group]]
