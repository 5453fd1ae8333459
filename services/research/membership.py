"""Which collections a caller sees, and which of their studies. Sharing one grants no study."""

from sqlalchemy import Connection

from schemas.api.access import Caller, Role
from schemas.errors import Forbidden, NotFound
from schemas.settings import Settings
from services.access.authorization import current_ids, scope
from stores.ledger.research import collections
from stores.ledger.research.collections import CollectionRow, MemberRow

Members = dict[str, list[MemberRow]]
"""In order, by their present study id. Two members that have since been paired are one study."""


def open_to(settings: Settings, db: Connection, caller: Caller) -> list[CollectionRow]:
    return collections.open_to(db, caller.account, scope(settings, caller).departments)


def visible(settings: Settings, db: Connection, caller: Caller, collection_id: str) -> CollectionRow:
    for row in open_to(settings, db, caller):
        if row.id == collection_id:
            return row
    raise NotFound("There is no such collection.")


def manages(caller: Caller, row: CollectionRow) -> bool:
    return row.owner == caller.account or caller.role is Role.ADMIN


def managed(settings: Settings, db: Connection, caller: Caller, collection_id: str) -> CollectionRow:
    if not manages(caller, row := visible(settings, db, caller, collection_id)):
        raise Forbidden("Only its owner can do that to a collection.")
    return row


def members_of(settings: Settings, db: Connection, caller: Caller, row: CollectionRow) -> Members:
    stored = collections.members(db, row.id)
    current = current_ids(settings, db, caller, (member.study_id for member in stored))
    members: Members = {}
    for member in stored:
        if member.study_id in current:
            members.setdefault(current[member.study_id], []).append(member)
    return members


def present_id(members: Members, study_id: str) -> str:
    """A page may be older than a pairing, and name a member by the id that it had."""
    for present, rows in members.items():
        if study_id == present or any(row.study_id == study_id for row in rows):
            return present
    raise NotFound("That study is not in the collection.")
