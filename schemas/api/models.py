"""Models, index versions, gold queries and the gate, as administrators see them."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Base64Bytes, BaseModel, Field, model_validator

from schemas.api import Translatable
from schemas.api.search import MAX_QUERY_CHARACTERS, Filters, Match, Request, Text
from schemas.messages import Message

MAX_EXPECTED = 200
MAX_RECIPE_CHARACTERS = 100_000


class Stage(StrEnum):
    """Where an index version stands."""

    BUILDING = "building"
    CHECKING = "checking"
    SWITCHING = "switching"
    """It goes live once every API process has loaded it."""
    READY = "ready"
    """Whole and up to date: the live version, or the one that a rollback returns to."""
    PAUSED = "paused"
    REFUSED = "refused"
    FAILED = "failed"
    RETIRED = "retired"
    DROPPING = "dropping"
    DROPPED = "dropped"


UNDER_WAY = (Stage.BUILDING, Stage.CHECKING, Stage.SWITCHING)
TrainingStage = Literal["training", "trained", "failed"]


class Comparison(BaseModel):
    category: Translatable
    metric: Literal["Recall@5", "MRR"]
    queries: int
    live: float
    candidate: float
    low: float = Field(description="With `high`, an interval of candidate minus live: 90%, and wider for a category.")
    high: float
    regressed: bool


class GateResult(BaseModel):
    version: int
    against: int
    model: str
    at: datetime
    basis: Translatable = Field(description="What the queries were.")
    passed: bool
    rows: list[Comparison]


class VersionView(BaseModel):
    id: int
    model: str
    stage: str = Field(
        description="live, standby, building, checking, switching, paused, refused, failed, retired or dropping."
    )
    done: int = Field(description="Studies that it holds.")
    total: int
    seconds_left: float | None
    note: Translatable
    created_at: datetime
    gate: GateResult | None


class TrainedModel(BaseModel):
    name: str
    stage: TrainingStage
    progress: float
    note: Translatable
    created_at: datetime


class GoldStatus(BaseModel):
    queries: int
    offered: int = Field(description="Offered by readers, and not yet accepted.")
    reviewed_at: datetime | None
    stale: bool = Field(description="Not reviewed for a quarter of a year.")
    note: Translatable


class Overview(BaseModel):
    presets: list[str]
    models: list[TrainedModel]
    versions: list[VersionView]
    gold: GoldStatus


class TrainRequest(Request):
    name: Text
    recipe: str = Field("", max_length=MAX_RECIPE_CHARACTERS, description="TOML.")


class ReembedRequest(Request):
    name: Text = Field(description="A trained model or a preset.")
    force: bool = Field(False, description="Go live even if the gate finds a regression.")


QueryText = Annotated[str, Field(min_length=1, max_length=MAX_QUERY_CHARACTERS)]


class GoldQuery(Request):
    """A search, and the studies that it should find. Give `text`, `like`, `image`, or several."""

    text: QueryText | None = None
    like: Text | None = None
    image: Base64Bytes | None = Field(None, description="DICOM, PNG or JPEG. Only its masked pixels are kept.")
    match: Match | None = None
    filters: Filters = Filters()
    expected: list[Text] = Field(min_length=1, max_length=MAX_EXPECTED, description="Study ids.")
    category: Text = "general"

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.text or self.like or self.image):
            raise ValueError(Message("Give words, an example study or an image."))
        return self


class GoldOffer(Request):
    text: QueryText
    study_id: Text
    right: bool


class GoldVerdict(BaseModel):
    study_id: str
    right: bool


class GoldView(BaseModel):
    id: int
    category: str
    text: str | None
    like: str | None
    has_image: bool
    match: Match | None
    expected: list[str]
    wrong: list[str] = Field(description="Studies that a reader marked as wrong answers.")
    offers: list[GoldVerdict] = Field(description="Those of `expected` and `wrong` that wait for an admin.")
    accepted: bool = Field(description="Whether nothing waits. The gate uses the answers that are not offers.")


class DoubtedPair(BaseModel):
    """A study whose images and report do not seem to belong together."""

    study_id: str
    model: str
    similarity: float
    found_at: datetime
