"""Exports, collections and saved searches."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from schemas.api.notices import Answer
from schemas.api.search import MAX_RANKED, Hit, ImageLink, Request, SearchRequest, Text
from schemas.messages import Message
from schemas.records.study import Sex

MAX_EXPORT = 1_000_000
MAX_ZIP_STUDIES = 5_000
"""With a dozen key images each, this is as many members as Radkin reads from one archive."""
MAX_COLLECTION = 10_000
MAX_NOTE_CHARACTERS = 4000
MAX_TAGS, MAX_TAG_CHARACTERS = 20, 60

Format = Literal["csv", "zip"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
NoteText = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NOTE_CHARACTERS)]


def distinct_tags(tags: Sequence[str]) -> list[str]:
    """Tags are compared without regard to case. Each keeps its first spelling."""
    first: dict[str, str] = {}
    for tag in tags:
        first.setdefault(tag.casefold(), tag)
    return list(first.values())


def has_tag(tags: Sequence[str], wanted: str | None) -> bool:
    return not wanted or wanted.strip().casefold() in map(str.casefold, tags)


def _one_tag(tag: str) -> str:
    """The pages show tags in one field, so a tag cannot hold what separates them there."""
    if not (tag := " ".join(tag.split())) or not tag.isprintable() or re.search("[,;，；、]", tag):
        raise ValueError(Message("A tag is a few words, without a comma or a semicolon."))
    return tag


Tag = Annotated[str, StringConstraints(min_length=1, max_length=MAX_TAG_CHARACTERS), AfterValidator(_one_tag)]
Tags = Annotated[list[Tag], Field(max_length=MAX_TAGS), AfterValidator(distinct_tags)]


class ExportRequest(SearchRequest):
    """A search, with room for more rows. Filters alone export all that they admit."""

    limit: int = Field(
        10,
        ge=1,
        le=MAX_EXPORT,
        description=f"Left out, a cohort is exported whole. A ranked search ends after {MAX_RANKED} hits.",
    )


class Description(Request):
    name: Name
    about: NoteText = Field("", description="Scrubbed before it is kept.")
    department: Text | None = Field(None, description="Its readers see the collection, and may add to it.")
    tags: Tags = Field([], description="Scrubbed before they are kept.")
    teaching: bool = Field(False, description="Whether its page opens with the reports and notes hidden.")


class Redescription(Description):
    """A field that is left out keeps its value."""

    version: Text | None = Field(None, description="As it was read. If it has changed since, the answer is 409.")


class Collection(BaseModel):
    id: str
    name: str
    about: str
    department: str | None
    tags: list[str]
    teaching: bool
    owner: str = Field(description="An account.")
    manageable: bool = Field(description="Whether the caller may describe, order and delete it.")
    changed_at: datetime
    studies: int = Field(description="Those that the caller may see.")
    version: str = Field(description="Of its description.")


class Annotation(BaseModel):
    note: str
    tags: list[str]
    authors: list[str] = Field(description="The accounts that have written in the note, the latest last.")
    written_at: datetime | None
    version: str = Field(description="Of the note and the tags.")


class Member(Annotation):
    study: Hit
    position: int = Field(description="From 1, among the studies that the caller may see.")
    added_by: str


class CollectionView(Collection):
    members: list[Member] = Field(description="One page of them, in the collection's order.")
    matching: int = Field(description="How many have the tag that was asked for. Without one, all.")
    member_tags: list[str] = Field(description="Every tag that one of its studies has.")


class Case(BaseModel):
    """What a learner sees of a study before asking for the report."""

    position: int
    study_id: str
    modality: str | None
    body_parts: list[str]
    sex: Sex | None
    age: int | None
    history: str
    preview_url: str | None
    images: list[ImageLink] = Field(description="Without their descriptions.")
    cover: int = Field(description="The index of the image to show first.")


class Lesson(Collection):
    cases: list[Case] = Field(description="One page of them, in the collection's order.")


class Additions(Request):
    study_ids: list[Text] = Field(min_length=1, max_length=MAX_COLLECTION)


class Move(Request):
    position: int = Field(ge=1, le=MAX_COLLECTION, description="From 1, among the studies that the caller may see.")


class Note(Request):
    note: NoteText = Field(description="Scrubbed like the study's report before it is kept.")
    tags: Tags | None = Field(None, description="Scrubbed too. Left out, the tags stay.")
    version: Text | None = Field(
        None, description="As it was read. Without it, a note in which someone else has written is not replaced."
    )


class SearchToSave(Request):
    name: Name
    search: SearchRequest = Field(description="Its text is scrubbed before it is kept.")


class SavedSearch(SearchToSave):
    id: str
    looked_at: datetime


class News(Answer):
    hits: list[Hit] = Field(description="Found now, and at no earlier look.")
    more: int = Field(description="How many more are new. The next look gives them.")
