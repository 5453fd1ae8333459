"""Which studies a request may return. The index and the ledger each translate it into their own filter."""

from dataclasses import dataclass
from datetime import date

from schemas.periods import Period
from schemas.records.study import Sex

FOREVER = 253402300799
"""The `valid_until` of a study that nothing has ended: the last second of the year 9999."""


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
    period: Period | None = None
    """Only the ledger knows real months."""
    shown_from: date | None = None
    shown_to: date | None = None
    """Bounds on the shifted dates of the period's studies, for the index."""
    patient_id: str | None = None
    study_ids: tuple[str, ...] | None = None
    except_studies: tuple[str, ...] = ()
    except_patients: tuple[str, ...] = ()
    findings: tuple[tuple[str, str], ...] = ()
    """Cohort keys with the assertion that each must have. Only the ledger knows these."""
    except_findings: tuple[tuple[str, str], ...] = ()

    @property
    def is_empty(self) -> bool:
        return () in (self.departments, self.modalities, self.body_parts, self.study_ids)


def delimited(*terms: str) -> str:
    """A list as `|CT|MR|`, for LIKE: Milvus Lite filters on that fifteen times as fast as on an array."""
    return "|" + "".join(f"{''.join(c for c in term if c.isascii() and c.isalnum())}|" for term in terms)
