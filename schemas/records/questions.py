"""Questions to a language model, and what became of each on one report."""

from dataclasses import dataclass
from typing import Literal

QuestionKind = Literal["yes_no", "choice", "number", "text"]
Status = Literal["answered", "not_stated", "unsupported", "failed", "too_long"]

COUNTED: tuple[Status, ...] = ("answered", "not_stated")
WORTH_RETRYING: tuple[Status, ...] = ("failed", "too_long")
NOT_STATED = "not stated"


@dataclass(frozen=True)
class Question:
    """Its texts have been scrubbed."""

    text: str
    kind: QuestionKind
    choices: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The answers that it allows, if they can be listed."""
        return ("yes", "no") if self.kind == "yes_no" else self.choices


@dataclass(frozen=True)
class Outcome:
    status: Status
    value: str | float | None = None
    sentence: tuple[int, int] | None = None
    """The start and end of the sentence that an answer rests on."""


@dataclass(frozen=True)
class PutQuestion:
    """A questionnaire's question, as it was put to one model."""

    questionnaire_id: str
    number: int
    question: Question
    model: str
    key: str
    """Equal for the same question to the same model, in whichever questionnaire."""


@dataclass(frozen=True)
class AnswerCondition:
    """A study is in the questionnaire. With `tested`, its answer to that question is counted, and fits the rest."""

    questionnaire_id: str
    shown: tuple[PutQuestion, ...]
    tested: PutQuestion | None = None
    values: tuple[str, ...] = ()
    at_least: float | None = None
    at_most: float | None = None
