"""Tokens and one-time sign-in links. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from schemas.api.access import TOKEN_DAYS, Caller, TokenInfo
from stores.ledger.access import accounts
from stores.ledger.access.tables import tokens

PREFIX = "rk_"
_BY_DIGEST = select(tokens).where(tokens.c.digest == bindparam("digest"))


def digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def rights(caller: Caller) -> dict[str, Any]:
    return {name: getattr(caller, name) for name in ("name", "account", "role", "departments", "reidentify")}


def continued_account(of_a_name: Sequence[TokenInfo]) -> str | None:
    """The account that one more token of this name joins: that of the newest, unless its holder was shut out.

    A holder was shut out if no token is left, and the one that would have lasted longest was revoked. This is read from
    the tokens and not stored, so it holds after a restore, which applies the journal's revocations.
    """
    for account in dict.fromkeys(token.account for token in sorted(of_a_name, key=lambda t: t.created_at)[::-1]):
        theirs = [token for token in of_a_name if token.account == account]
        if any(token.is_usable for token in theirs) or max(theirs, key=lambda t: t.expires_at).state != "revoked":
            return account
    return None


def named(db: Connection, name: str) -> list[TokenInfo]:
    return [_info(row) for row in db.execute(select(tokens).where(tokens.c.name == name))]


def create_token(db: Connection, caller: Caller, days: float = TOKEN_DAYS, *, is_link: bool = False) -> str:
    account = caller.account_id or continued_account(named(db, caller.name)) or accounts.open_new(db, caller.name)
    token, now = f"{PREFIX}{secrets.token_urlsafe(32)}", time.time()
    row = {"id": secrets.token_hex(6), "digest": digest(token), "is_link": is_link, "revoked": False}
    times = {"created_at": now, "expires_at": now + days * 86400}
    db.execute(tokens.insert(), row | rights(caller) | {"account": account} | times)
    return token


def _info(row: Row[Any]) -> TokenInfo:
    states = {"revoked": row.revoked, "expired": row.expires_at <= time.time(), "unused link": row.is_link}
    times = {name: datetime.fromtimestamp(row._mapping[name], UTC) for name in ("created_at", "expires_at")}
    state = next((name for name, holds in states.items() if holds), "active")
    return TokenInfo.model_validate({**row._asdict(), **times, "state": state})


def find(db: Connection, token: str) -> TokenInfo | None:
    """This also finds a revoked or expired token: check its `state`."""
    row = db.execute(_BY_DIGEST, {"digest": digest(token)}).first()
    return _info(row) if row else None


def every(db: Connection) -> list[TokenInfo]:
    return [_info(row) for row in db.execute(select(tokens).order_by(tokens.c.created_at.desc()))]


def spend_link(db: Connection, token_id: str, expires_at: float) -> None:
    """Its code opens nothing from now on. The row stays, so that the session that it opened can be revoked."""
    db.execute(tokens.update().where(tokens.c.id == token_id).values(digest=None, is_link=False, expires_at=expires_at))


def revoke(db: Connection, id_or_name: str) -> list[str]:
    """Returns the ids of all such tokens, those revoked earlier too."""
    meant = (tokens.c.id == id_or_name) | (tokens.c.name == id_or_name)
    return list(db.scalars(tokens.update().where(meant).values(revoked=True).returning(tokens.c.id)))
