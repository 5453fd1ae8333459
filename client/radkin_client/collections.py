"""Collections of studies, with their notes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack

from radkin_client.downloads import File, download
from radkin_client.listing import Listing, Page
from radkin_client.records import Collection, Member, MembersPage, StudyRef, id_of, ids_of
from radkin_client.transport import Call, Transport, given, route


class Description(TypedDict, total=False):
    about: str
    department: str | None
    """Its readers see the collection. With None it is private."""
    tags: Sequence[str]
    teaching: bool


@dataclass(frozen=True, repr=False)
class Collections:
    _transport: Transport

    def list(self, tag: str | None = None) -> Sequence[Collection]:
        """Your own, and those that are shared with your departments."""
        return self._transport.ask(Call("GET", "/v1/collections", query=given(tag=tag)), list[Collection])

    def create(self, name: str, **description: Unpack[Description]) -> Collection:
        return self._transport.ask(Call("POST", "/v1/collections", {"name": name, **description}), Collection)

    def describe(self, collection: Collection, name: str | None = None, **changes: Unpack[Description]) -> None:
        """Change what is given. Raises `Conflict` if the description has been changed since `collection` was read."""
        body = {"name": collection.name if name is None else name, "version": collection.version, **changes}
        self._transport.do(Call("PUT", route("/v1/collections/{}", collection.id), body))

    def delete(self, collection_id: str) -> None:
        self._transport.do(Call("DELETE", route("/v1/collections/{}", collection_id)))

    def members(self, collection_id: str, tag: str | None = None) -> Listing[Member]:
        """Its studies in order, each with its note and tags."""

        def fetch(offset: int, limit: int) -> Page[Member]:
            query = given(tag=tag, offset=offset, limit=limit)
            page = self._transport.ask(
                Call("GET", route("/v1/collections/{}", collection_id), query=query), MembersPage
            )
            members = {member.study.study_id: member for member in page.members}
            return Page(members, offset + len(members) < page.matching, page.matching)

        return Listing(Member, fetch)

    def add(self, collection_id: str, studies: StudyRef | Iterable[StudyRef]) -> int:
        """Add studies, such as a whole cohort, all or none. Returns how many were not there before."""
        ids = ids_of(studies)
        call = Call("POST", route("/v1/collections/{}/studies", collection_id), {"study_ids": ids})
        return int(self._transport.do(call)["Radkin-Added"]) if ids else 0

    def annotate(
        self,
        collection_id: str,
        study: StudyRef,
        note: str,
        tags: Sequence[str] | None = None,
        version: str | None = None,
    ) -> None:
        """To replace what someone else has written, give the member's `version`."""
        path = route("/v1/collections/{}/studies/{}", collection_id, id_of(study))
        self._transport.do(Call("PUT", path, given(note=note, tags=tags, version=version)))

    def remove(self, collection_id: str, study: StudyRef) -> None:
        self._transport.do(Call("DELETE", route("/v1/collections/{}/studies/{}", collection_id, id_of(study))))

    def export(self, collection_id: str, file: File) -> Path:
        """Save it with its notes, as `.csv`, or as `.zip` with the key images."""
        return download(self._transport, Call("GET", route("/v1/collections/{}/export", collection_id)), file)
