"""Random samples of a cohort, which a reader marks right or wrong."""

from datetime import datetime

from pydantic import BaseModel, Field

from schemas.api.notices import Answer
from schemas.api.search import Filters, Hit, Request

MAX_SAMPLE = 500


class SampleRequest(Request):
    filters: Filters
    size: int = Field(50, ge=1, le=MAX_SAMPLE, description="A smaller cohort is taken whole.")


class Mark(Request):
    right: bool | None = Field(description="Whether the study belongs in the cohort. Null takes the mark back.")


class Precision(BaseModel):
    marked: int
    right: int
    value: float = Field(description="The share of the marked studies that are right.")
    low: float
    high: float = Field(description="With `low`, the 95% Wilson interval for the whole cohort.")


class SampledStudy(BaseModel):
    study: Hit
    right: bool | None


class Sample(BaseModel):
    id: str
    drawn_at: datetime
    filters: Filters
    population: int = Field(description="How many studies the cohort had when the sample was drawn.")


class SampleView(Sample, Answer):
    members: list[SampledStudy] = Field(description="In the order drawn. Mark them in this order.")
    gone: int = Field(description="How many have left the cohort since. Their marks do not count.")
    precision: Precision | None = Field(description="Null until a study is marked.")
    corrected_filters: Filters = Field(description="`filters`, without the studies that are marked wrong.")
