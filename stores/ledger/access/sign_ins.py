"""The rights with which each subject of the identity provider last signed in."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, or_, select

from schemas.api.access import Caller, Role
from stores.ledger.access.tables import sign_ins
from stores.ledger.access.tokens import rights
from stores.ledger.database import put

TRUSTED_DAYS = 30
"""The provider does not say when someone leaves, so their last rights count only for so long."""


def note(db: Connection, caller: Caller) -> None:
    put(db, sign_ins, [{"credential": caller.credential or caller.account, **rights(caller), "at": time.time()}])


def recent(db: Connection, account: str) -> list[Caller]:
    query = select(sign_ins).where(sign_ins.c.account == account, sign_ins.c.at > time.time() - TRUSTED_DAYS * 86400)
    return [Caller(row.name, Role(row.role), tuple(row.departments), row.reidentify) for row in db.execute(query)]


def forget(db: Connection, which: str, by: Sequence[str]) -> list[str]:
    """Those of this name or account. Returns the account of each."""
    meant = or_(*(sign_ins.c[column] == which for column in by))
    return list(db.scalars(sign_ins.delete().where(meant).returning(sign_ins.c.account)))
