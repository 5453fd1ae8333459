"""De-identified records: all that an encoder, the index or a response may see."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NewType

Sex = Literal["F", "M", "O"]
SectionName = Literal["history", "technique", "findings", "impression"]

OLDEST = 90
"""Greater ages are rare enough to identify, so they are all stored as this."""

Scrubbed = NewType("Scrubbed", str)
"""Text that has been through the scrubber."""


@dataclass(frozen=True)
class Section:
    """The body of a section, without its heading, as offsets into the report's text."""

    name: SectionName
    start: int
    end: int


@dataclass(frozen=True)
class Report:
    """Sections are in order and never overlap; a name may recur. Text without headings is one `findings`."""

    text: Scrubbed
    sections: tuple[Section, ...]

    def section(self, name: SectionName) -> str:
        return "\n".join(self.text[part.start : part.end] for part in self.sections if part.name == name)


@dataclass(frozen=True)
class KeyImage:
    id: str
    """Stays the same for as long as the pixels do."""
    object_key: str
    modality: str
    description: Scrubbed


@dataclass(frozen=True)
class Facts:
    """What a study can be filtered by."""

    patient_id: str
    department: str
    modalities: tuple[str, ...]
    """The main one first."""
    body_parts: tuple[str, ...]
    sex: Sex | None
    age: int | None
    study_date: date | None
    """Moved by the patient's offset."""
    exam_month: str | None = None
    """The real month, as `2024-03`."""
    masked_day: int | None = None
    """The real day of that month, which only the vault can read. See `runtime.exam_dates.real_date`."""


@dataclass(frozen=True)
class Study:
    id: str
    facts: Facts
    report: Report | None
    images: tuple[KeyImage, ...]
    cover: int = 0
    """Which of the images stands for the study in a list."""
