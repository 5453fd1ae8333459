"""The worklists of follow-up and of report quality."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from schemas.api.access import MAX_REASON
from schemas.api.follow_up import Closure, FollowUp
from schemas.api.notices import Answer
from schemas.api.search import MAX_LIMIT, Hit, Request, Text
from schemas.records.report_flags import FlagKind

Month = Annotated[str, Field(pattern=r"^[12][0-9]{3}-(0[1-9]|1[0-2])$", examples=["2024-03"])]
Shown = Literal["pending", "overdue", "due", "upcoming", "conditional", "done", "closed", "all"]


class ListQuery(Request):
    department: Text | None = None
    month: Month | None = Field(None, description="The real month of the study.")
    offset: int = Field(0, ge=0, le=10**6)
    limit: int = Field(25, ge=1, le=MAX_LIMIT)


class WorklistQuery(ListQuery):
    show: Shown = Field("pending", description="`pending` is what is due or overdue.")


class Closing(Request):
    reason: Annotated[str, Field(max_length=MAX_REASON)] = Field(description="Names and numbers in it are masked.")


class WorklistEntry(FollowUp):
    study: Hit


class Worklist(Answer):
    entries: list[WorklistEntry]
    more: bool


class FollowUpCounts(Answer):
    overdue: int
    due: int = Field(description="Its interval has begun, and it is not overdue.")
    unconfirmed: int = Field(description="Those of `due` that would be overdue but for a gap in the feed.")


class Completion(BaseModel):
    month: str = Field(description="Of the studies that made the recommendations.")
    done: int
    of: int = Field(description="Those that are done, closed or overdue. Conditional ones are left out.")


class FollowUpSummary(FollowUpCounts):
    upcoming: int
    conditional: int
    done: int
    closed: int
    completion: list[Completion]


class FlagQuery(ListQuery):
    kind: FlagKind | None = None
    dismissed: bool = False


class Quotation(BaseModel):
    text: str
    start: int = Field(description="In `report_text`.")
    words: tuple[int, int] | None = Field(description="The part of `text` that matters.")


class Flag(BaseModel):
    id: str
    kind: FlagKind
    concept: str | None = Field(description="The finding or the organ, where the lexicon names it.")
    sentences: list[Quotation]
    dismissed: Closure | None
    study: Hit


class Flags(Answer):
    flags: list[Flag]
    more: bool


class FlagRate(BaseModel):
    month: str
    reports: int
    flagged: dict[FlagKind, int] = Field(description="The reports with a flag of each kind that is not dismissed.")


class QualitySummary(Answer):
    open: dict[FlagKind, int]
    dismissed: dict[FlagKind, int]
    months: list[FlagRate]
