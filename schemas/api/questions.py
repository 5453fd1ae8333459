"""Questionnaires: questions that a language model answers for each report of a cohort."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

from schemas.api import Translatable
from schemas.api.notices import Answer
from schemas.api.research import Name
from schemas.api.search import MAX_QUESTIONS, Filters, Hit, Request, Text
from schemas.messages import Message
from schemas.records.questions import QuestionKind

MAX_QUESTION_CHARACTERS = 500
MAX_CHOICES, MAX_CHOICE_CHARACTERS = 20, 100
MAX_REPORTS = 100_000
TRIAL_SIZE = 20

State = Literal["trial", "tried", "running", "paused", "watching", "done", "cancelled"]
Action = Literal["start", "pause", "resume", "cancel", "retry"]
_Choice = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CHOICE_CHARACTERS)]


class QuestionToAsk(Request):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUESTION_CHARACTERS)] = (
        Field(description="Scrubbed before it is kept or sent.", examples=["Is the fracture displaced?"])
    )
    kind: QuestionKind = Field("yes_no", description="Any kind may also be answered with `not stated`.")
    choices: list[_Choice] = Field([], max_length=MAX_CHOICES, description="For the kind `choice`: two or more.")


class QuestionnaireRequest(Request):
    """Give one of `filters`, `collection_id` and `saved_search_id`."""

    name: Name
    questions: list[QuestionToAsk] = Field(min_length=1, max_length=MAX_QUESTIONS)
    filters: Filters | None = Field(None, description="The cohort, as it is now.")
    collection_id: Text | None = Field(None, description="The collection, as it is now.")
    saved_search_id: Text | None = Field(None, description="What it finds now, and whatever it finds later.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(each is not None for each in (self.filters, self.collection_id, self.saved_search_id)) != 1:
            raise ValueError(Message("Choose one cohort, collection or saved search."))
        return self


class Steering(Request):
    action: Action = Field(
        description="`start` goes on from the trial to the whole. `retry` asks again where it failed or was too long."
    )


class Questionnaire(BaseModel):
    id: str
    name: str
    owner: str = Field(description="An account.")
    model: str = Field(description="The name of the language model that gives the answers.")
    created_at: datetime
    state: State = Field(description="`tried` waits for `start`. `watching` waits for a saved search's new arrivals.")
    reports: int = Field(description="How many of its reports the caller may see.")
    reports_done: int
    waiting_for: Translatable | None = Field(description="Why the work stands still, such as a model that is down.")
    saved_search_id: str | None


class Tally(BaseModel):
    """One question, and its answers so far."""

    number: int = Field(description="From 1.")
    text: str
    kind: QuestionKind
    choices: list[str]
    answered: int
    values: dict[str, int] = Field(description="For yes or no and for a choice, how many gave each answer.")
    not_stated: int
    unsupported: int = Field(description="The quotation is not in the report. These are not counted.")
    failed: int = Field(description="No try gave an answer of the right form.")
    too_long: int = Field(description="The report does not fit the model's context.")


class QuestionnaireView(Questionnaire, Answer):
    questions: list[Tally]
    filters: Filters | None
    collection_id: str | None
    seconds_left: float | None = Field(description="For the whole, at the pace so far. Null before the first answer.")


class AnsweredStudies(Answer):
    hits: list[Hit] = Field(description="In the order in which they were asked, each with its `answers`.")
    total: int = Field(description="How many reports are done.")
