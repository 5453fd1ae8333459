"""Tokens and one-time sign-in links. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, or_, select

from schemas.api.access import TOKEN_DAYS, Caller, TokenInfo
from schemas.errors import BadQuery
from stores.ledger.access import accounts
from stores.ledger.access.tables import tokens

PREFIX = "rk_"
_BY_DIGEST = select(tokens).where(tokens.c.digest == bindparam("digest"))


def digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def rights(caller: Caller) -> dict[str, Any]:
    return {name: getattr(caller, name) for name in ("name", "account", "role", "departments", "reidentify")}


def open_accounts(of_a_name: Sequence[TokenInfo]) -> list[str]:
    """The accounts that one more token of this name could join: those whose holder has not been shut out.

    A holder was shut out if no token is left, and the one that would have lasted longest was revoked. This is read from
    the tokens and not stored, so it holds after a restore, which applies the journal's revocations.
    """
    longest = {token.account: token for token in sorted(of_a_name, key=lambda token: token.expires_at)}
    in_use = {token.account for token in of_a_name if token.is_usable}
    return sorted(account for account, token in longest.items() if account in in_use or token.state != "revoked")


def named(db: Connection, name: str) -> list[TokenInfo]:
    return [_info(row) for row in db.execute(select(tokens).where(tokens.c.name == name))]


def _account_for(db: Connection, name: str) -> str:
    if len(found := open_accounts(named(db, name))) > 1:
        raise BadQuery(
            "account", "The accounts {accounts} all use that name. Say which one is meant.", accounts=", ".join(found)
        )
    return found[0] if found else accounts.open_new(db, name)


def create_token(db: Connection, caller: Caller, days: float = TOKEN_DAYS, *, is_link: bool = False) -> str:
    account = caller.account_id or _account_for(db, caller.name)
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


def revoke(db: Connection, which: str, by: Sequence[str]) -> list[TokenInfo]:
    """Returns all the tokens that have this in one of those columns, those revoked earlier too."""
    meant = or_(*(tokens.c[column] == which for column in by))
    return [_info(row) for row in db.execute(tokens.update().where(meant).values(revoked=True).returning(tokens))]
