"""Tokens, which are stored only as hashes, and the audit of what their holders have read."""

import hashlib
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from schemas.access import Caller, Role
from stores.ledger.tables.access import audit, tokens


def _digest(token: str) -> str:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


def create_token(db: Connection, caller: Caller) -> str:
    token = f"rk_{secrets.token_urlsafe(32)}"
    holder = {"name": caller.name, "role": caller.role, "departments": list(caller.departments)}
    db.execute(tokens.insert().values(digest=_digest(token), created_at=time.time(), **holder))
    return token


def holder(db: Connection, token: str) -> Caller | None:
    row = db.execute(select(tokens).where(tokens.c.digest == _digest(token))).first()
    return Caller(row.name, Role(row.role), tuple(row.departments)) if row else None


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: float
    caller: str
    action: str
    sealed: bytes | None
    """What was asked."""
    study_ids: list[str]


def append(db: Connection, caller: str, action: str, sealed: bytes | None, study_ids: Sequence[str]) -> None:
    db.execute(
        audit.insert(),
        {"at": time.time(), "caller": caller, "action": action, "sealed": sealed, "study_ids": study_ids},
    )


def latest(db: Connection, count: int) -> Iterator[AuditEntry]:
    rows = db.execute(select(audit).order_by(audit.c.id.desc()).limit(count)).all()
    return (AuditEntry(*row) for row in reversed(rows))
