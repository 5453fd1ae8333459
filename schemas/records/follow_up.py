"""Recommendations of further imaging, and the examinations that may meet them."""

from dataclasses import dataclass
from typing import Literal

from schemas.records.findings import Side

Status = Literal["open", "done", "overdue", "closed"]

DAYS_IN_MONTH = 365.25 / 12


@dataclass(frozen=True)
class Recommendation:
    start: int
    end: int
    """Of its sentence, as offsets into the report's text."""
    modalities: tuple[str, ...]
    """Any one of them will do. There is none in "follow-up is advised"."""
    months: float | None
    """The interval's upper end."""
    least_months: float
    conditional: bool
    body_parts: tuple[str, ...] = ()
    side: Side | None = None
    finding: tuple[int, int] | None = None
    """Where the report names the finding that it is for."""
    concept: str | None = None


@dataclass(frozen=True)
class Examination:
    """What a study examined."""

    modalities: tuple[str, ...]
    body_parts: tuple[str, ...]
    side: Side | None = None
    was_made: bool = True
    """False if its report only says that it was cancelled."""
