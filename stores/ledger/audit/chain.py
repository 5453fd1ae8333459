"""The audit trail, as a chain of keyed hashes.

Each entry has a link: a keyed hash of its fields and of the previous entry's hook. A hook is a keyed hash of a link,
and only the newest one is stored. Someone who deletes the last entries cannot compute the hook of the entry that is
then last, so the deletion shows, even after more entries have been added.
"""

import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, or_, select

from schemas.api.access import AuditFilter
from stores.ledger.audit.tables import audit, audit_head
from stores.ledger.database import chunks

OK = "ok"
KeyedHash = Callable[..., str]

_HEAD, _MOVE_HEAD, _INSERT = select(audit_head.c.entries, audit_head.c.hook), audit_head.update(), audit.insert()
_FEW = 50


class Event(NamedTuple):
    caller: str
    credential: str
    action: str
    outcome: str
    study_ids: str
    """Those that the caller was given, with spaces between."""
    named_ids: str
    """The studies and patients that the caller asked for by pseudonym, likewise."""
    asked_key: str
    """A keyed digest of what was asked. The chain covers this and not the sealed query, which erasure blanks."""


class Entry(NamedTuple):
    id: int
    at: float
    event: Event
    link: str
    sealed: bytes | None


def hook(key: KeyedHash, link: str) -> str:
    return key("audit hook", link)


def link(key: KeyedHash, on_hook: str, number: int, at: float, event: Event) -> str:
    return key("audit link", on_hook, str(number), f"{at:.3f}", *event)


def begin(db: Connection, key: KeyedHash) -> None:
    """Call this once for a site, so that an emptied audit cannot pass for a new one."""
    db.execute(audit_head.insert().values(id=1, entries=0, hook=hook(key, "")))


def head(db: Connection) -> tuple[int, str] | None:
    row = db.execute(_HEAD).first()
    return (row.entries, row.hook) if row else None


def append(db: Connection, key: KeyedHash, event: Event, sealed: bytes | None) -> None:
    # If the head has been deleted, entries are still added, but the chain will never verify.
    entries, on_hook = head(db) or (db.scalar(select(func.max(audit.c.id))) or 0, "")
    number, at = entries + 1, round(time.time(), 3)
    new = link(key, on_hook, number, at, event)
    db.execute(_INSERT, {"id": number, "at": at, "link": new, "sealed": sealed, **event._asdict()})
    db.execute(_MOVE_HEAD, {"entries": number, "hook": hook(key, new)})


def _mentions(pseudonym: str) -> ColumnElement[bool]:
    return or_(*(column.contains(pseudonym, autoescape=True) for column in (audit.c.study_ids, audit.c.named_ids)))


def _conditions(only: AuditFilter) -> list[ColumnElement[bool]]:
    named = [(column, text) for column, text in ((audit.c.caller, only.caller), (audit.c.action, only.action)) if text]
    conditions = [column.icontains(text, autoescape=True) if only.partly else column == text for column, text in named]
    conditions += [_mentions(only.study_id.upper())] if only.study_id else []
    conditions += [audit.c.at >= only.since.timestamp()] if only.since else []
    conditions += [audit.c.at < only.until.timestamp()] if only.until else []
    return conditions + ([audit.c.outcome != OK] if only.refused else [])


def entries(db: Connection, only: AuditFilter, beyond: int | None, limit: int, *, newest_first: bool) -> list[Entry]:
    """A page, which begins after the entry `beyond`."""
    query = select(audit).where(*_conditions(only)).order_by(audit.c.id.desc() if newest_first else audit.c.id)
    if beyond is not None:
        query = query.where(audit.c.id < beyond if newest_first else audit.c.id > beyond)
    return [
        Entry(row.id, row.at, Event(*(getattr(row, name) for name in Event._fields)), row.link, row.sealed)
        for row in db.execute(query.limit(limit))
    ]


def forget(db: Connection, study_ids: Collection[str], patient_ids: Collection[str]) -> int:
    """Blank the queries that named or found any of these, in one pass over the audit. Returns how many."""
    if not (erased := {*study_ids, *patient_ids}):
        return 0
    query = select(audit.c.id, audit.c.study_ids, audit.c.named_ids).where(audit.c.sealed.is_not(None))
    if len(erased) <= _FEW:
        query = query.where(or_(*map(_mentions, erased)))
    rows = db.execute(query.execution_options(yield_per=10_000))
    found = [number for number, given, named in rows if not erased.isdisjoint(f"{given} {named}".split())]
    for chunk in chunks(found):
        db.execute(audit.update().where(audit.c.id.in_(chunk)).values(sealed=None))
    return len(found)
