"""A patient's lesions over time, as the API and the command line give them."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from schemas.api.notices import Answer
from schemas.records.findings import Side

Verdict = Literal["grew", "shrank", "within_error"]
Doubt = Literal["several", "two_earlier", "two_here", "new", "operated", "no_site"]


class SizeChange(BaseModel):
    from_study_id: str
    days: int
    mm: float
    percent: float = Field(description="Of the diameter.")
    verdict: Verdict
    doubling_days: int | None = Field(description="The volume doubling time, for a round lesion that grew.")
    across_modalities: bool = Field(description="The two sizes were measured by different modalities.")


class LesionPoint(BaseModel):
    """What one study says of a lesion. The offsets count characters of that study's `report_text`."""

    study_id: str
    exam_month: str | None
    study_date: date | None = Field(description="Shifted, by the same number of days for all of a patient's dates.")
    modality: str | None
    size_mm: float | None = Field(description="The longest dimension in this study, never one that it quotes.")
    categories: list[str]
    resolved: bool
    sentence: str
    start: int
    end: int
    category_sentence: str | None = Field(description="The sentence that gives the category, if that is another one.")
    change: SizeChange | None = Field(description="Since the last earlier day on which it was measured.")


class Lesion(BaseModel):
    concept: str
    sites: list[str]
    side: Side | None
    label_en: str
    label_zh: str
    points: list[LesionPoint] = Field(description="Oldest first. Undated studies come last.")
    change: SizeChange | None = Field(description="From the first measurement to the last.")
    not_linked: Doubt | None = Field(description="Why its first point is not linked to an earlier one.")
    why: str | None = Field(description="The same, as a sentence.")


class PatientLesions(Answer):
    patient_id: str
    lesions: list[Lesion] = Field(description="Those with a size or a category. Those with most points come first.")
