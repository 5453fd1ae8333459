"""Which studies a request may return. The index and the ledger each translate it into their own filter."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from schemas.periods import Period
from schemas.records.lesions import Change
from schemas.records.questions import AnswerCondition
from schemas.records.statements import Condition, Statement
from schemas.records.study import Sex

Unknown = Literal["date", "modality", "body_part", "sex", "age"]

FOREVER = 253402300799
"""The `valid_until` of a study that nothing has ended: the last second of the year 9999."""
IN_IMPRESSION, PROBABLE = "=impression", "=probable"
"""The tags that `qualified` adds. No pattern may forbid the first: a repeated statement is kept once."""


@dataclass(frozen=True)
class StudyFilter:
    """None leaves a field unrestricted; an empty tuple admits nothing."""

    departments: tuple[str, ...] | None = None
    """Department keys."""
    modalities: tuple[str, ...] | None = None
    body_parts: tuple[str, ...] | None = None
    sex: Sex | None = None
    age_min: int | None = None
    age_max: int | None = None
    unknown: tuple[Unknown, ...] = ()
    """The facts that a study must lack."""
    period: Period | None = None
    """Only the ledger knows real months."""
    shown_from: date | None = None
    shown_to: date | None = None
    """Bounds on the shifted dates of the period's studies, for the index."""
    patient_id: str | None = None
    study_ids: tuple[str, ...] | None = None
    except_studies: tuple[str, ...] = ()
    except_patients: tuple[str, ...] = ()
    findings: Condition | None = None
    """On the report's statements, as `qualified` gives them."""
    lexicon: str = ""
    """The fingerprint that `findings` is for. A report that was read with another cannot be said to lack a finding."""
    first_among: "StudyFilter | None" = None
    """The patient has no study in that filter on an earlier day. An undated study is later than any other."""
    related: tuple["Related", ...] = ()
    grown: tuple[Change, ...] | None = None
    """It is the later study of one of these changes."""
    answers: tuple[AnswerCondition, ...] = ()

    @property
    def needs_ledger(self) -> bool:
        """Whether it asks something that the index does not know."""
        asked = (self.findings, self.first_among, self.related, self.answers, self.period, self.unknown)
        return any(asked) or self.grown is not None

    @property
    def is_empty(self) -> bool:
        return () in (self.departments, self.modalities, self.body_parts, self.study_ids)


@dataclass(frozen=True)
class Related:
    """The patient has a study in `among` from `first_day` to `last_day` days later, or earlier if they are negative."""

    among: StudyFilter
    first_day: int
    last_day: int


def qualified(statement: Statement) -> Statement:
    """With tags for its section and its certainty, so that a pattern can ask for them."""
    flags = {IN_IMPRESSION: statement.section == "impression", PROBABLE: statement.probable}
    return replace(statement, tags=statement.tags | {tag for tag, is_so in flags.items() if is_so})


def delimited(*terms: str) -> str:
    """A list as `|CT|MR|`, for LIKE: Milvus Lite filters on that fifteen times as fast as on an array."""
    return "|" + "".join(f"{''.join(c for c in term if c.isascii() and c.isalnum())}|" for term in terms)


def terms_of(text: str) -> list[str]:
    """The reverse of `delimited`."""
    return [term for term in text.split("|") if term]
