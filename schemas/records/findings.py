"""What is extracted from a report, and parsed from a query. `start` and `end` are offsets into that text."""

from dataclasses import dataclass
from typing import Literal

from schemas.records.study import SectionName

Assertion = Literal["present", "absent", "uncertain", "historical"]
Side = Literal["left", "right", "bilateral"]
Severity = Literal["borderline", "mild", "moderate", "severe"]
Trend = Literal["new", "larger", "smaller", "stable", "resolved"]

ABNORMALITY = "abnormality"
"""The concept above all findings."""
NORMAL = "normal"
"""The concept of a statement that a site is normal."""


def scale_of(category: str) -> str:
    return category.rpartition(" ")[0] or category[0]


@dataclass(frozen=True)
class Finding:
    concept: str
    start: int
    end: int
    section: SectionName = "findings"
    assertion: Assertion = "present"
    base: str | None = None
    """The concept without its site, if that differs: `enlargement` for cardiomegaly."""
    broader: tuple[str, ...] = ()
    """The concepts that this one is a kind of, so that matching needs no lexicon."""
    sites: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    """The larger sites that contain `sites`."""
    side: Side | None = None
    size_mm: float | None = None
    """The longest dimension."""
    severity: Severity | None = None
    trend: Trend | None = None
    descriptors: tuple[str, ...] = ()
    category: str | None = None
    """Such as `BI-RADS 4A`."""
    categories: tuple[str, ...] = ()
    """`category` and any others: a tumour has a T, an N and an M."""
    probable: bool = False
    """Present as the favoured diagnosis: "consistent with", 考虑."""
    suv: float | None = None
    percent: float | None = None
    """As of a stenosis. Of a range, its lower end."""
    associated: tuple[str, ...] = ()
    """The findings that its sentence puts at the same place: `obstruction` for an obstructing stone."""
    words: tuple[str, ...] = ()
    """The words that describe it and that the lexicon lacks."""


@dataclass(frozen=True)
class ExtractedFindings:
    findings: tuple[Finding, ...]
    terms: dict[str, float]
    """Word stems and character pairs with their BM25 weights. A negated term starts with a minus."""
    scopes: tuple[tuple[int, int, Assertion], ...] = ()
    """The stretches of text that are not plainly affirmed, in order."""
    sites: tuple[str, ...] = ()
    """Every site that the report mentions, and the larger sites that contain them."""


@dataclass(frozen=True)
class Clause:
    """One condition of a query, as the query states it and as a response shows it."""

    kind: Literal["finding", "normal", "words", "phrase"]
    start: int
    end: int
    label_en: str
    label_zh: str
    wanted: bool = True
    """False for an exclusion, and for a negative in a pasted report."""
    concept: str | None = None
    sites: tuple[str, ...] = ()
    side: Side | None = None
    trend: Trend | None = None
    severity: Severity | None = None
    descriptors: tuple[str, ...] = ()
    category: str | None = None
    min_mm: float | None = None
    max_mm: float | None = None
    corrections: tuple[tuple[str, str], ...] = ()
    """Each misspelt word, with its correction."""
    categories: tuple[str, ...] = ()
    """Every category that `category` admits: 4 and 5 for `PI-RADS 4-5`."""
    min_suv: float | None = None
    max_suv: float | None = None
    min_percent: float | None = None
    max_percent: float | None = None
    certainty: Literal["probable", "uncertain", "historical"] | None = None
    """In a cohort's phrase that asks for one: "history of stroke"."""
    or_previous: bool = False
    """In a cohort's phrase, "or" joins it to the clause before."""


@dataclass(frozen=True)
class AnatomicalSite:
    name: str
    within: tuple[str, ...]
    """The organs that contain it, nearest first."""
    regions: tuple[str, ...]
    """The regions of the body that contain it."""
    zone: bool
    """It is a part of any organ, such as the upper pole."""


@dataclass(frozen=True)
class ExpandedClause:
    """A clause, expanded with the lexicon's broader concepts and enclosing sites, so that matching needs no lexicon."""

    stated: Clause
    base: str = ""
    """The concept without its site: `enlargement` for cardiomegaly."""
    parents: tuple[str, ...] = ()
    sites: tuple[AnatomicalSite, ...] = ()
    terms: tuple[str, ...] = ()
    alternative: bool = False
    """Joined to the clause before it by "or"."""
    assertion: Assertion = "present"
    """A query for "history of stroke" is fully met by a historical stroke, which otherwise scores less."""


@dataclass(frozen=True)
class ParsedQuery:
    clauses: tuple[ExpandedClause, ...]
    terms: tuple[str, ...]
    wording: tuple[str, ...]
    """The query's affirmed words and word pairs, unstemmed."""
    prose: float
    """From 0 for a list of terms that the lexicon knows, to 1 for running text."""
    pasted: bool
    """A report or a long description: a request for similar cases, in which nothing is a strict condition."""

    @property
    def understood(self) -> tuple[Clause, ...]:
        """The clauses to show. A pasted report has only findings here; its other words are too many to show."""
        return tuple(clause.stated for clause in self.clauses)


@dataclass(frozen=True)
class MatchedSpan:
    start: int
    end: int
    section: SectionName
    assertion: Assertion
    concept: str | None
    """None where plain words matched."""
