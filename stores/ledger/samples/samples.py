"""Keeping samples and their marks. What a sample was drawn from is sealed, and means nothing here."""

import secrets
import time
from collections.abc import Sequence

from sqlalchemy import Connection, select

from stores.ledger.database import AnyRow, add
from stores.ledger.samples.tables import sampled, samples
from stores.ledger.tables import delete_with_parts


def create(db: Connection, owner: str, sealed: bytes, study_ids: Sequence[str]) -> str:
    sample_id = secrets.token_hex(8)
    db.execute(samples.insert(), {"id": sample_id, "owner": owner, "drawn_at": time.time(), "sealed": sealed})
    add(db, sampled, [{"sample_id": sample_id, "study_id": each, "position": n} for n, each in enumerate(study_ids)])
    return sample_id


def of_owner(db: Connection, owner: str) -> list[AnyRow]:
    """The newest first."""
    return list(db.execute(select(samples).where(samples.c.owner == owner).order_by(samples.c.drawn_at.desc())))


def members(db: Connection, sample_id: str) -> list[AnyRow]:
    return list(db.execute(select(sampled).where(sampled.c.sample_id == sample_id).order_by(sampled.c.position)))


def mark(db: Connection, sample_id: str, study_id: str, is_right: bool | None, judged_key: str) -> bool:
    """False if the study is not in the sample."""
    member = (sampled.c.sample_id == sample_id) & (sampled.c.study_id == study_id)
    return bool(db.execute(sampled.update().where(member).values(is_right=is_right, judged_key=judged_key)).rowcount)


def delete(db: Connection, sample_id: str) -> None:
    delete_with_parts(db, samples.c.id, [sample_id])
