"""Keyed hashes, pseudonyms and encryption, all rooted in the site secret.

Hashes use a key derived from the secret. Encryption uses random keys, which the ledger holds wrapped by another.
"""

import base64
import hmac
import json
import os
import secrets
from functools import cache
from typing import Any, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import TypeAdapter
from sqlalchemy import func, select

from schemas.errors import Misconfigured, RadkinError
from schemas.settings import Settings
from stores.disk import write_durably
from stores.ledger import Ledger
from stores.ledger.tables.intake import vault_keys

T = TypeVar("T")

MIN_SECRET_LENGTH = 32
_KEY_ID, _NONCE = 4, 12


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _encrypt(key: AESGCM, data: bytes) -> bytes:
    nonce = os.urandom(_NONCE)
    return nonce + key.encrypt(nonce, data, None)


def _decrypt(key: AESGCM, sealed: memoryview) -> bytes:
    return key.decrypt(sealed[:_NONCE], sealed[_NONCE:], None)


class Vault:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        with ledger.read() as db:
            is_new = not db.scalar(select(func.count()).select_from(vault_keys))
        if is_new:
            _found(settings, ledger)
        secret = _site_secret(settings)
        self._hash_key = _derive(secret, "pseudonyms")
        wrapper = AESGCM(_derive(secret, "wrapping"))
        with ledger.read() as db:
            wrapped = db.execute(select(vault_keys)).all()
        try:
            self._keys = {row.id: AESGCM(_decrypt(wrapper, memoryview(row.wrapped))) for row in wrapped}
        except InvalidTag:
            raise Misconfigured(
                "This is not the site secret that the ledger was made with. Restore that one."
            ) from None

    def _mac(self, purpose: str, parts: tuple[str | bytes, ...]) -> bytes:
        mac = hmac.new(self._hash_key, json.dumps([purpose, *map(len, parts)]).encode(), "sha256")
        for part in parts:
            mac.update(part.encode(errors="surrogatepass") if isinstance(part, str) else part)
        return mac.digest()

    def key(self, purpose: str, *parts: str | bytes) -> str:
        """A keyed hash: equal for equal parts, and useless without the secret."""
        return self._mac(purpose, parts)[:16].hex()

    def pseudonym(self, prefix: str, *parts: str) -> str:
        return f"{prefix}-{base64.b32encode(self._mac(f'pseudonym {prefix}', parts)[:10]).decode()}"

    def uid(self, original: str) -> str:
        """A DICOM UID under the UUID root (PS3.5 B.2)."""
        return f"2.25.{int.from_bytes(self._mac('uid', (original,))[:16])}"

    def shift_days(self, patient_id: str, most: int) -> int:
        """Dates move back, so that none lies in the future, and always by at least a day."""
        return -1 - int.from_bytes(self._mac("shift", (patient_id,))[:8]) % most

    def seal_bytes(self, data: bytes) -> bytes:
        newest: int = max(self._keys)
        return newest.to_bytes(_KEY_ID) + _encrypt(self._keys[newest], data)

    def unseal_bytes(self, sealed: bytes) -> bytes:
        try:
            return _decrypt(self._keys[int.from_bytes(sealed[:_KEY_ID])], memoryview(sealed)[_KEY_ID:])
        except (InvalidTag, KeyError, ValueError):
            raise RadkinError("Sealed data does not open: it was damaged in storage.") from None

    def seal(self, record: object) -> bytes:
        return self.seal_bytes(adapter(type(record)).dump_json(record))  # type: ignore[arg-type]

    def unseal(self, kind: type[T], sealed: bytes) -> T:
        record: T = adapter(kind).validate_json(self.unseal_bytes(sealed))  # type: ignore[arg-type]
        return record


def _derive(secret: str, purpose: str) -> bytes:
    return hmac.digest(secret.encode(), f"radkin {purpose}".encode(), "sha256")


def _found(settings: Settings, ledger: Ledger) -> None:
    """Give an empty ledger its first key. Only an empty embedded site may make up its secret."""
    with ledger.write() as db:
        if db.scalar(select(func.count()).select_from(vault_keys)):
            return
        if ledger.embedded and settings.secret is None and not settings.secret_path.exists():
            write_durably(settings.secret_path, f"{secrets.token_urlsafe(48)}\n".encode())
        wrapper = AESGCM(_derive(_site_secret(settings), "wrapping"))
        db.execute(vault_keys.insert().values(id=1, wrapped=_encrypt(wrapper, AESGCM.generate_key(256))))


def _site_secret(settings: Settings) -> str:
    try:
        secret = settings.secret.get_secret_value() if settings.secret else settings.secret_path.read_text()
    except OSError as error:
        raise Misconfigured(
            f"The site secret cannot be read from {settings.secret_path} ({error.strerror}). "
            "Put it there, or set RADKIN_SECRET_FILE or RADKIN_SECRET."
        ) from None
    if len(secret.strip()) < MIN_SECRET_LENGTH:
        raise Misconfigured(f"The site secret must have at least {MIN_SECRET_LENGTH} characters.")
    return secret.strip()
