"""A recommended follow-up, as a study and the worklist show it."""

from datetime import datetime

from pydantic import BaseModel, Field

from schemas.records.findings import Side
from schemas.records.follow_up import Status


class Closure(BaseModel):
    by: str
    at: datetime
    reason: str


class FollowUp(BaseModel):
    id: str
    modality: str | None = Field(description="The first that the report names.")
    months: int | float | None = Field(description="The upper end of the interval.")
    conditional: bool
    status: Status
    alternatives: list[str] = Field(description="Other modalities that the report would accept.")
    body_parts: list[str]
    side: Side | None
    finding: str | None = Field(description="What it is for, as the lexicon names it.")
    finding_sentence: str | None = Field(description="Where the report names that, if in another sentence.")
    sentence: str
    due_month: str | None = Field(description="A real month. Null if the study has no date.")
    unconfirmed: bool = Field(description="Its time has passed, but a gap in the feed may hide the follow-up.")
    done_by: str | None = Field(description="The study that met it, if the caller may see that.")
    closed: Closure | None
