"""What administrators are told."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from schemas.api import Translatable
from schemas.api.models import DoubtedPair
from schemas.api.search import Request, Text


class Status(BaseModel):
    studies: int = Field(description="Searchable studies.")
    paired: int
    images_only: int
    reports_only: int
    pending: int = Field(description="Files to read, and studies to de-identify or encode.")
    quarantined: int
    skipped: int = Field(description="Files that were plainly not input.")
    conflicts: int = Field(description="Records that share a key but were kept apart, and wait for review.")
    hidden: int = Field(description="Studies that a new rule of retention or exclusion is about to purge.")
    index_version: int | None


class LookupRequest(Request):
    accessions: Annotated[list[Text], Field(max_length=1000)]


class LookupResponse(BaseModel):
    studies: dict[str, list[str]] = Field(description="For each accession number, its study ids: none if unknown.")


class Quarantined(BaseModel):
    id: str
    source: str
    arrived_at: datetime
    reason: Translatable


class Conflict(BaseModel):
    study_id: str
    other_study_id: str
    arrived_at: datetime
    reason: Translatable


class Unpaired(BaseModel):
    study_id: str
    department: str
    arrived_at: datetime
    reason: Translatable


class Review(BaseModel):
    quarantine: list[Quarantined]
    conflicts: list[Conflict]
    unpaired: list[Unpaired] = Field(description="Studies that have lacked their other half for `unpaired_days`.")
    doubted: list[DoubtedPair] = Field(description="Pairs whose images and report a trained model finds unlike.")


class OfStudy(Request):
    study_id: Text


class Link(OfStudy):
    other_study_id: Text
    other_patient: bool = Field(False, description="Confirms that two differing patient ids are one person.")


class Assignment(OfStudy):
    department: Text
    new_department: bool = Field(False, description="Confirms a department that no study, setting or token has yet.")


class Retry(Request):
    subject: Text = Field(description="The id of an entry in the quarantine.")


class Dismissal(Request):
    subject: Text = Field(description="The id of an entry in the quarantine, or of a study.")
    other_study_id: Text | None = Field(None, description="The other study of a conflict.")


class Hour(BaseModel):
    start: datetime
    received: int = Field(description="Files and messages.")
    refused: int
    searchable: int = Field(description="Studies that became searchable, or were revised.")
    mean_seconds_to_searchable: float | None


class Night(BaseModel):
    """What came between the end of one nightly run and the end of the next."""

    ended_at: datetime
    received: int = Field(description="Files and messages.")
    paired: int = Field(description="New or revised studies that have both a report and images.")
    waiting: int = Field(description="Unpaired studies and conflicts, whenever they came.")
    refused: int


class Activity(BaseModel):
    hours: list[Hour] = Field(description="The last 24, oldest first.")
    nights: list[Night] = Field(description="The last 14, newest first.")
