"""Collections of studies, with notes. Sharing one grants nothing: each reader sees only the studies in their scope."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from ingest.deid import study
from ingest.deid.text import Scrubber
from ingest.pipeline.study_records import load_study_records
from runtime.context import Context
from schemas.api.access import Caller, Role
from schemas.api.research import MAX_COLLECTION, MAX_NOTE_CHARACTERS, Collection, CollectionView, Description, Member
from schemas.errors import BadQuery, Forbidden, NotFound
from schemas.settings import Settings
from services.access.authorization import current_ids, department_keys, scope
from services.audit.log import record_access, record_change
from services.search import hits
from services.user_text import scrubbed
from stores.crypto.vault import Vault
from stores.ledger.archive import studies
from stores.ledger.database import chunks
from stores.ledger.research import collections
from stores.ledger.research.collections import CollectionRow, MemberRow


def _open_to(settings: Settings, db: Connection, caller: Caller) -> list[CollectionRow]:
    return collections.open_to(db, caller.account, scope(settings, caller).departments)


def _visible(settings: Settings, db: Connection, caller: Caller, collection_id: str) -> CollectionRow:
    for row in _open_to(settings, db, caller):
        if row.id == collection_id:
            return row
    raise NotFound("There is no such collection.")


def _manages(caller: Caller, row: CollectionRow) -> bool:
    return row.owner == caller.account or caller.role is Role.ADMIN


def _managed(settings: Settings, db: Connection, caller: Caller, collection_id: str) -> CollectionRow:
    if not _manages(caller, row := _visible(settings, db, caller, collection_id)):
        raise Forbidden("Only its owner can do that to a collection.")
    return row


def _members(settings: Settings, db: Connection, caller: Caller, row: CollectionRow) -> dict[str, list[MemberRow]]:
    """The visible members, by their present study id. Two members that have since been paired are one study."""
    stored = collections.members(db, row.id)
    current = current_ids(settings, db, caller, (member.study_id for member in stored))
    members: dict[str, list[MemberRow]] = {}
    for member in stored:
        if member.study_id in current:
            members.setdefault(current[member.study_id], []).append(member)
    return members


def _note(vault: Vault, members: Sequence[MemberRow]) -> str:
    return "\n".join(vault.unseal_bytes(member.sealed).decode() for member in members if member.sealed)


def _summary(vault: Vault, caller: Caller, row: CollectionRow, size: int) -> Collection:
    description = vault.unseal(Description, row.sealed)
    return Collection(
        **description.model_dump(),
        id=row.id,
        owner=row.owner,
        manageable=_manages(caller, row),
        changed_at=datetime.fromtimestamp(row.changed_at, UTC),
        studies=size,
    )


def _checked(settings: Settings, caller: Caller, description: Description) -> Description:
    granted = scope(settings, caller).departments
    department = department_keys(settings, [description.department])[0] if description.department else None
    if department and granted is not None and department not in granted:
        raise BadQuery("department", "A collection can be shared only with one of your own departments.")
    about = scrubbed(description.about, "about", MAX_NOTE_CHARACTERS)
    return description.model_copy(update={"about": about, "department": department})


def names(context: Context, caller: Caller) -> dict[str, str]:
    """Each collection's name by its id. This is cheaper than `listed`, which counts the members."""
    with context.ledger.read() as db:
        rows = _open_to(context.settings, db, caller)
    return {row.id: context.vault.unseal(Description, row.sealed).name for row in rows}


def listed(context: Context, caller: Caller) -> list[Collection]:
    with context.ledger.read() as db:
        return [
            _summary(context.vault, caller, row, len(_members(context.settings, db, caller, row)))
            for row in _open_to(context.settings, db, caller)
        ]


def view(context: Context, caller: Caller, collection_id: str, offset: int, limit: int) -> CollectionView:
    with context.ledger.read() as db:
        row = _visible(context.settings, db, caller, collection_id)
        members = _members(context.settings, db, caller, row)
        shown = dict(list(members.items())[offset : offset + limit])
        rows = studies.get(db, shown)
    record_access(context, caller, "read collection", list(shown), {"collection": row.id})
    page = [
        Member(study=hits.hit(rows[each].study), note=_note(context.vault, stored), added_by=stored[0].added_by)
        for each, stored in shown.items()
    ]
    return CollectionView(**_summary(context.vault, caller, row, len(members)).model_dump(), members=page)


def notes(context: Context, caller: Caller, collection_id: str) -> dict[str, str]:
    """Each member's note. This is not audited: the export that calls it is."""
    with context.ledger.read() as db:
        members = _members(context.settings, db, caller, _visible(context.settings, db, caller, collection_id))
    return {study_id: _note(context.vault, rows) for study_id, rows in members.items()}


def create(context: Context, caller: Caller, description: Description) -> str:
    kept = _checked(context.settings, caller, description)
    with context.ledger.write() as db:
        collection_id = collections.create(db, caller.account, kept.department, context.vault.seal(kept))
        record_change(
            context, db, caller, "create collection", [], {"collection": collection_id, "shared": kept.department}
        )
    return collection_id


def describe(context: Context, caller: Caller, collection_id: str, description: Description) -> None:
    kept = _checked(context.settings, caller, description)
    with context.ledger.write() as db:
        row = _managed(context.settings, db, caller, collection_id)
        collections.describe(db, row.id, kept.department, context.vault.seal(kept))
        record_change(context, db, caller, "describe collection", [], {"collection": row.id, "shared": kept.department})


def delete(context: Context, caller: Caller, collection_id: str) -> None:
    with context.ledger.write() as db:
        collections.delete(db, _managed(context.settings, db, caller, collection_id).id)
        record_change(context, db, caller, "delete collection", [], {"collection": collection_id})


def _all_current(settings: Settings, db: Connection, caller: Caller, study_ids: Sequence[str]) -> dict[str, str]:
    """Stop at the first batch with an unknown id. Each costs several queries, while other writers wait."""
    current: dict[str, str] = {}
    for some in chunks(dict.fromkeys(study_ids), 100):
        if len(found := current_ids(settings, db, caller, some)) < len(some):
            raise NotFound("There is no such study.")
        current |= found
    return current


def add(context: Context, caller: Caller, collection_id: str, study_ids: Sequence[str]) -> None:
    with context.ledger.write() as db:
        row = _visible(context.settings, db, caller, collection_id)
        current = _all_current(context.settings, db, caller, study_ids)
        if len({*current.values(), *(member.study_id for member in collections.members(db, row.id))}) > MAX_COLLECTION:
            raise BadQuery("study_ids", "A collection holds at most {limit:,} studies.", limit=MAX_COLLECTION)
        collections.add_members(db, row.id, current.values(), caller.account)
        record_change(context, db, caller, "collect", list(current.values()), {"collection": row.id})


def _member(settings: Settings, db: Connection, caller: Caller, collection_id: str, study_id: str) -> list[MemberRow]:
    if found := _members(settings, db, caller, _visible(settings, db, caller, collection_id)).get(study_id):
        return found
    raise NotFound("That study is not in the collection.")


def annotate(context: Context, caller: Caller, collection_id: str, study_id: str, note: str) -> None:
    with context.ledger.read() as db:
        first, *others = _member(context.settings, db, caller, collection_id, study_id)
        study_records = load_study_records(context.vault, db, study_id)
    # Dates are not shifted, since the writer has seen only shifted ones.
    kept = (study.scrubber(study_records.patient, study_records.exams, 0) if study_records else Scrubber()).scrub(note)
    with context.ledger.write() as db:
        collections.set_note(db, collection_id, first.study_id, context.vault.seal_bytes(kept.encode()))
        collections.remove_members(db, collection_id, [other.study_id for other in others])


def remove(context: Context, caller: Caller, collection_id: str, study_id: str) -> None:
    with context.ledger.write() as db:
        members = _member(context.settings, db, caller, collection_id, study_id)
        if members[0].added_by != caller.account:
            _managed(context.settings, db, caller, collection_id)
        collections.remove_members(db, collection_id, [member.study_id for member in members])
