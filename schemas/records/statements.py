"""What a report states, and what a cohort's phrase asks, in a form that the ledger can match without the lexicon."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from schemas.records.findings import Assertion, Clause
from schemas.records.study import SectionName


@dataclass(frozen=True)
class Statement:
    """One finding of a report, or a stretch of its words. `start` and `end` are those of its sentence."""

    tags: frozenset[str]
    """All that it is a case of: concepts, sites, side, level, modifiers, words. No tag holds a `|`."""
    assertion: Assertion
    section: SectionName
    start: int
    end: int
    probable: bool = False
    measures: Mapping[str, float] = field(default_factory=dict)
    """By the names `size_mm`, `suv` and `percent`."""
    finding: int | None = None
    """Its place in `ExtractedFindings.findings`; None for plain words."""


@dataclass(frozen=True)
class Range:
    measure: str
    low: float | None = None
    high: float | None = None
    """Both ends are included."""


@dataclass(frozen=True)
class Pattern:
    """Met by one statement. A tag that ends in `*` stands for every tag that begins so."""

    needs: tuple[tuple[str, ...], ...]
    """The statement has a tag of each group. The first group is the head's, by which an index finds candidates."""
    forbids: tuple[str, ...] = ()
    ranges: tuple[Range, ...] = ()


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Without:
    part: "Condition"


Condition = Pattern | AllOf | AnyOf | Without
"""Met by a report, through those of its statements that have the assertion in question."""


@dataclass(frozen=True)
class Phrase:
    """One entry of a findings filter, as it was read."""

    affirmed: Condition
    """For statements that are present, uncertain or historical."""
    denied: Condition
    """For statements that are absent. "No full-thickness tear" does not deny a tear."""
    understood: tuple[Clause, ...]
    as_text: tuple[str, ...] = ()
    """The words that the lexicon lacks, which match only as text."""
