"""What administrators are told."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field

from schemas.api import Translatable
from schemas.api.models import DoubtedPair
from schemas.api.search import Request, Text
from schemas.messages import Message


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
    group: str = Field("", description="The id of its group.")
    size: int | None = Field(None, description="In bytes. Null for a failed job that reads no file.")
    suffix: str = Field("", description="How the file's name ends, if that is a format's usual ending.")
    part_of: str | None = Field(None, description="For a row or a member, the id of the file that it came in.")
    can_retry: bool = Field(True, description="False if Radkin has kept no copy.")


class QuarantineGroup(BaseModel):
    """The entries that one source has for one reason."""

    id: str
    source: str
    reason: Translatable
    count: int
    latest: datetime
    are_jobs: bool = Field(description="Failed jobs can be retried, but not dismissed.")


class Chosen(Request):
    """Entries of the quarantine: either `subjects` or a `group`."""

    subjects: list[Text] = Field([], max_length=10_000)
    group: Text | None = None
    arrived_by: AwareDatetime | None = Field(None, description="Leaves out those of the group that came later.")


class Dismissed(BaseModel):
    count: int


class Retried(BaseModel):
    read: int
    skipped: int = Field(description="They turned out to hold nothing that Radkin keeps.")
    waiting: int = Field(description="The workers have not finished with them yet.")
    refused: list[QuarantineGroup] = Field(description="Those that are in the quarantine again, and why.")

    @property
    def sentences(self) -> list[str]:
        counts = {
            Message("Read: {count:,}."): self.read,
            Message("Skipped, as nothing that Radkin keeps: {count:,}."): self.skipped,
            Message("Still waiting for a worker: {count:,}. What fails again returns to this list."): self.waiting,
        }
        again = Message("Refused again: {count:,}. {reason}")
        return [
            *(Message(sentence, count=count) for sentence, count in counts.items() if count),
            *(Message(again, count=group.count, reason=group.reason) for group in self.refused),
        ]


class Conflict(BaseModel):
    study_id: str
    other_study_id: str
    arrived_at: datetime
    reason: Translatable
    can_link: bool = Field(True, description="False if both have images: only a report alone can join a study.")
    patients_differ: bool = Field(False, description="Linking them needs `other_patient`.")


class Unpaired(BaseModel):
    study_id: str
    department: str
    arrived_at: datetime
    reason: Translatable


class Totals(BaseModel):
    quarantine: int
    conflicts: int
    unpaired: int
    doubted: int


class Review(BaseModel):
    totals: Totals = Field(description="The whole length of each list.")
    groups: list[QuarantineGroup] = Field(description="All of the quarantine, by source and reason.")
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
