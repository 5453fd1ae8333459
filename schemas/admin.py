"""What administrators are told."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from schemas.search import Request, Text


class Status(BaseModel):
    studies: int = Field(description="Searchable studies.")
    paired: int
    images_only: int
    reports_only: int
    pending: int = Field(description="Files to read, and studies to de-identify or encode.")
    quarantined: int
    skipped: int = Field(description="Files that were plainly not input.")
    conflicts: int = Field(description="Records that share a key but were kept apart, and wait for review.")
    index_version: int | None


class LookupRequest(Request):
    accessions: Annotated[list[Text], Field(max_length=1000)]


class LookupResponse(BaseModel):
    studies: dict[str, list[str]] = Field(description="For each accession number, its study ids: none if unknown.")


class Quarantined(BaseModel):
    id: str
    source: str
    arrived_at: datetime
    reason: str


class Conflict(BaseModel):
    study_id: str
    other_study_id: str
    arrived_at: datetime
    reason: str


class Review(BaseModel):
    quarantine: list[Quarantined]
    conflicts: list[Conflict]
