"""What a report states, and what a cohort's phrase asks, in a form that the ledger can match without the lexicon."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from schemas.records.findings import Assertion, Clause, ExtractedFindings
from schemas.records.lesions import Sighting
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
class Reading:
    extracted: ExtractedFindings
    statements: tuple[Statement, ...]
    sightings: tuple[Sighting, ...] = ()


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
    assertion: Assertion | None = None
    """Where the phrase names one, as "history of stroke" does, it replaces the assertions in question."""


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


@dataclass(frozen=True)
class Suggestion:
    text: str
    """All that was typed, completed."""
    label_en: str
    label_zh: str
    kind: str
    """The heading of the lexicon that it stands under, such as `finding` or `site`."""


def met_by(
    condition: Condition, statements: Sequence[Statement], assertions: Collection[Assertion]
) -> tuple[Statement, ...] | None:
    """The statements of one report that meet a condition, or None if it is not met. `Without` is met by none."""
    if isinstance(condition, Pattern):
        wanted = (condition.assertion,) if condition.assertion else assertions
        return tuple(each for each in statements if each.assertion in wanted and _fits(condition, each)) or None
    if isinstance(condition, Without):
        return () if met_by(condition.part, statements, assertions) is None else None
    met = [found for part in condition.parts if (found := met_by(part, statements, assertions)) is not None]
    enough = len(met) == len(condition.parts) if isinstance(condition, AllOf) else bool(met)
    return tuple({id(each): each for found in met for each in found}.values()) if enough else None


def _fits(pattern: Pattern, statement: Statement) -> bool:
    def has(tag: str) -> bool:
        return any(own.startswith(tag[:-1]) for own in statement.tags) if tag.endswith("*") else tag in statement.tags

    def within(limits: Range) -> bool:
        value = statement.measures.get(limits.measure)
        return value is not None and (limits.low or 0) <= value <= (value if limits.high is None else limits.high)

    needed = all(any(map(has, group)) for group in pattern.needs)
    return needed and not any(map(has, pattern.forbids)) and all(map(within, pattern.ranges))
