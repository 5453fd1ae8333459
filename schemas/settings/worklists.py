"""Follow-up and report quality."""

from typing import Annotated

from pydantic import Field, StringConstraints

from schemas.settings.base import Described

_Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_CRITICAL = (
    "pneumothorax",
    "pulmonary embolism",
    "aortic dissection",
    "ruptured aneurysm",
    "active extravasation",
    "cardiac tamponade",
    "intracranial hemorrhage",
    "acute cerebral infarct",
    "brain herniation",
    "spinal cord compression",
    "cervical spine fracture",
    "pneumoperitoneum",
    "bowel perforation",
    "bowel ischemia",
    "volvulus",
    "ectopic pregnancy",
    "testicular torsion",
    "ovarian torsion",
    "malpositioned tube",
)
_IMPORTANT = (
    "mass",
    "cancer",
    "metastasis",
    "lung nodule",
    "fracture",
    "aneurysm",
    "thrombosis",
    "abscess",
    "appendicitis",
    "bowel obstruction",
    "hydronephrosis",
)


class WorklistSettings(Described):
    follow_up_grace_days: int = Field(30, ge=0, le=365)
    """How long after the end of its interval a follow-up becomes overdue."""
    follow_up_default_months: float = Field(3, gt=0, le=60)
    """The interval of a follow-up whose report gives none."""
    critical_findings: tuple[_Phrase, ...] = _CRITICAL
    """The results that must be communicated, as phrases of a cohort in either language. Your list replaces this one."""
    important_findings: tuple[_Phrase, ...] = _IMPORTANT
    """The findings that an impression must not leave out, besides the critical ones."""
