"""Records, which are report versions and sets of images, and the studies that pairing has linked them to."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from stores.ledger.database import add, chunks
from stores.ledger.tables.identity import conflicts, links, patients, record_patients, records
from stores.ledger.tables.review import pair_decisions


@dataclass(frozen=True)
class Record:
    id: int
    """Rises in order of arrival."""
    is_report: bool
    study_id: str
    """The id of the study that this record founds, if it founds one."""
    accession_key: str | None
    uid_key: str | None
    sealed: bytes
    arrived_at: float
    patient_ids: tuple[str, ...]
    """Whom its ids belong to now, the main one first."""


def find(db: Connection, content_key: str) -> int | None:
    found: int | None = db.scalar(select(records.c.id).where(records.c.content_key == content_key))
    return found


def enter(
    db: Connection,
    content_key: str,
    *,
    is_report: bool,
    study_id: str,
    accession_key: str | None,
    uid_key: str | None,
    sealed: bytes,
    pseudonyms: Sequence[str],
) -> int:
    values = {"content_key": content_key, "is_report": is_report, "study_id": study_id, "sealed": sealed}
    values |= {"accession_key": accession_key, "uid_key": uid_key, "arrived_at": time.time()}
    record_id: int = db.execute(records.insert().returning(records.c.id), values).scalar_one()
    listed = [{"record_id": record_id, "position": n, "pseudonym": name} for n, name in enumerate(pseudonyms)]
    db.execute(record_patients.insert(), listed)
    return record_id


def _load(db: Connection, condition: ColumnElement[bool]) -> list[Record]:
    rows = db.execute(
        select(records, patients.c.patient_id)
        .join(record_patients, record_patients.c.record_id == records.c.id)
        .join(patients, patients.c.pseudonym == record_patients.c.pseudonym)
        .where(condition)
        .order_by(records.c.id, record_patients.c.position)
    ).all()
    whose = defaultdict(list)
    for row in rows:
        whose[row.id].append(row.patient_id)
    return [
        Record(r.id, r.is_report, r.study_id, r.accession_key, r.uid_key, r.sealed, r.arrived_at, tuple(whose[r.id]))
        for r in {row.id: row for row in rows}.values()
    ]


def get(db: Connection, ids: Collection[int]) -> list[Record]:
    return _load(db, records.c.id.in_(ids))


def of_study(db: Connection, study_id: str) -> list[Record]:
    return _load(db, records.c.id.in_(select(links.c.record_id).where(links.c.study_id == study_id)))


def with_accessions(db: Connection, accession_keys: Collection[str]) -> list[Record]:
    return _load(db, records.c.accession_key.in_(accession_keys))


def of_patients(db: Connection, patient_ids: Collection[str]) -> set[int]:
    pseudonyms = select(patients.c.pseudonym).where(patients.c.patient_id.in_(patient_ids))
    return set(db.scalars(select(record_patients.c.record_id).where(record_patients.c.pseudonym.in_(pseudonyms))))


def sharing(db: Connection, column: str, key: str) -> int:
    """How many records have this accession or UID."""
    return db.execute(select(func.count()).where(records.c[column] == key)).scalar_one()


def connected(db: Connection, record_id: int) -> list[Record]:
    """The record and all that shared accessions, UIDs and decisions lead to: everything that pairing must weigh."""
    found = get(db, [record_id])
    asked: set[str | None] = {None}
    while keys := {key for r in found for key in (r.accession_key, r.uid_key, r.study_id)} - asked:
        asked |= keys
        decided = select(pair_decisions.c.other_study_id).where(pair_decisions.c.study_id.in_(keys))
        names = [*keys, *db.scalars(decided)]
        more = _load(
            db, records.c.accession_key.in_(keys) | records.c.uid_key.in_(keys) | records.c.study_id.in_(names)
        )
        found = list({record.id: record for record in (*found, *more)}.values())
    return found


def links_of(db: Connection, record_ids: Collection[int]) -> set[tuple[int, str]]:
    query = select(links.c.record_id, links.c.study_id)
    return {(r, s) for chunk in chunks(record_ids) for r, s in db.execute(query.where(links.c.record_id.in_(chunk)))}


def relink(
    db: Connection,
    record_ids: Collection[int],
    new_links: Collection[tuple[int, str]],
    new_conflicts: Collection[tuple[int, int, str]],
) -> None:
    db.execute(links.delete().where(links.c.record_id.in_(record_ids)))
    db.execute(conflicts.delete().where(conflicts.c.record_id.in_(record_ids)))
    add(db, links, [{"record_id": record, "study_id": study} for record, study in new_links])
    add(db, conflicts, [{"record_id": a, "other_id": b, "reason": reason} for a, b, reason in new_conflicts])


def current_study(db: Connection, study_id: str) -> str | None:
    """Where the record that founded a study is now. This keeps every id that was once given resolving."""
    founders = select(records.c.id).where(records.c.study_id == study_id)
    now_in = set(db.scalars(select(links.c.study_id).where(links.c.record_id.in_(founders))))
    return study_id if study_id in now_in else min(now_in, default=None)
