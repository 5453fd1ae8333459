"""Doubts about a report, for a person to look at."""

from dataclasses import dataclass
from typing import Literal

FlagKind = Literal["side", "sex", "omission", "critical"]


@dataclass(frozen=True)
class Quote:
    """A sentence, and the words in it that matter, as offsets into the report's text."""

    start: int
    end: int
    words: tuple[int, int] | None = None


@dataclass(frozen=True)
class ReportFlag:
    kind: FlagKind
    concept: str
    """The finding, or the organ that contradicts the patient's sex. It is empty where only words were compared."""
    first: Quote
    second: Quote | None = None
    """What the impression says, where that is the other half of the doubt."""
