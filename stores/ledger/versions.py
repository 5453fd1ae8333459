"""Index versions, and what each holds of each study: its revision, its vectors and its terms."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from schemas.model import ModelSpec
from stores.index.rows import RowKey, Side, Vector
from stores.ledger import jobs
from stores.ledger.database import add, chunks, insert, put
from stores.ledger.tables.index import entries, index_versions, term_counts, vectors

_SPEC = TypeAdapter(ModelSpec)
ALL_REPORTS = -1
"""The term that every report has, so that its count is the size of the archive."""


@dataclass(frozen=True)
class Version:
    id: int
    spec: ModelSpec
    live: bool


@dataclass(frozen=True)
class Entry:
    """What the index should hold of a study."""

    study_id: str
    revision: int
    report_rows: int
    image_rows: int

    def keys(self, side: Side) -> list[RowKey]:
        rows = self.report_rows if side == "reports" else self.image_rows
        return [RowKey(self.study_id, self.revision, position) for position in range(rows)]


@dataclass(frozen=True)
class Encoded:
    """A revision, ready for the index. Each vector comes with a key for its content and encoder."""

    entry: Entry
    vectors: Mapping[Side, Sequence[tuple[str, Vector]]]
    terms: Collection[int]


def kept(db: Connection) -> list[Version]:
    rows = db.execute(select(index_versions).order_by(index_versions.c.id))
    return [Version(row.id, _SPEC.validate_json(row.spec), row.live) for row in rows]


def live(db: Connection) -> Version | None:
    return next((version for version in kept(db) if version.live), None)


def add_first(db: Connection, spec: ModelSpec) -> None:
    add(
        db, index_versions, [{"id": 1, "spec": _SPEC.dump_json(spec).decode(), "live": True, "created_at": time.time()}]
    )


def subject(version: int, study_id: str) -> str:
    """How an index job names its work."""
    return f"{version}/{study_id}"


def parse_subject(text: str) -> tuple[int, str]:
    version, study_id = text.split("/")
    return int(version), study_id


def ask_to_index(db: Connection, study_ids: Collection[str], arrived_at: float | None = None) -> None:
    """Every kept version follows every change."""
    if study_ids:
        subjects = [
            subject(version, study) for version in db.scalars(select(index_versions.c.id)) for study in study_ids
        ]
        jobs.enqueue(db, jobs.Kind.INDEX, subjects, arrived_at=arrived_at)


_ENTRY = select(entries.c.study_id, entries.c.revision, entries.c.report_rows, entries.c.image_rows)


def entries_of(db: Connection, version: int, study_ids: Iterable[str]) -> dict[str, Entry]:
    query = _ENTRY.where(entries.c.version == version)
    rows = (row for chunk in chunks(study_ids) for row in db.execute(query.where(entries.c.study_id.in_(chunk))))
    return {row.study_id: Entry(*row) for row in rows}


def entries_after(db: Connection, version: int, study_id: str, limit: int) -> list[Entry]:
    query = _ENTRY.where(entries.c.version == version, entries.c.study_id > study_id)
    return [Entry(*row) for row in db.execute(query.order_by(entries.c.study_id).limit(limit))]


def mark_lost(db: Connection, version: int, study_ids: Collection[str], asked_at: float) -> None:
    """Have studies written to the index again. No revision is 0, so they count as changed."""
    db.execute(
        entries.update().where(entries.c.version == version, entries.c.study_id.in_(study_ids)).values(revision=0)
    )
    subjects = [subject(version, study_id) for study_id in study_ids]
    jobs.enqueue(db, jobs.Kind.INDEX, subjects, arrived_at=asked_at)


def ask_to_delete(db: Connection, version: int, old: Iterable[Entry]) -> None:
    subjects = [f"{version}/{e.study_id}/{e.revision}/{e.report_rows}/{e.image_rows}" for e in old]
    jobs.enqueue(db, jobs.Kind.DELETE, subjects)


def parse_deletion(text: str) -> tuple[int, Entry]:
    version, study_id, *numbers = text.split("/")
    return int(version), Entry(study_id, *map(int, numbers))


def cached_vectors(db: Connection, content_keys: Iterable[str]) -> dict[str, Vector]:
    query = select(vectors.c.content_key, vectors.c.vector)
    rows = (row for chunk in chunks(content_keys) for row in db.execute(query.where(vectors.c.content_key.in_(chunk))))
    return {key: np.frombuffer(vector, "<f4") for key, vector in rows}


def vectors_of(db: Connection, version: int, side: Side, study_id: str) -> list[Vector]:
    theirs = (vectors.c.study_id == study_id) & (vectors.c.version == version) & (vectors.c.side == side)
    stored = db.scalars(select(vectors.c.vector).where(theirs).order_by(vectors.c.position))
    return [np.frombuffer(vector, "<f4") for vector in stored]


def take_in(db: Connection, version: int, batch: Sequence[Encoded]) -> None:
    """Put these revisions in place of the studies' earlier ones."""
    ids = [encoded.entry.study_id for encoded in batch]
    counts: Counter[int] = Counter()
    for terms in db.scalars(select(entries.c.terms).where(entries.c.version == version, entries.c.study_id.in_(ids))):
        counts.subtract(np.frombuffer(terms, "<i4").tolist())
    db.execute(vectors.delete().where(vectors.c.version == version, vectors.c.study_id.in_(ids)))
    entry_rows, vector_rows = [], []
    for encoded in batch:
        held = [*encoded.terms, ALL_REPORTS] if encoded.terms else []
        counts.update(held)
        entry_rows.append({**vars(encoded.entry), "version": version, "terms": np.array(held, "<i4").tobytes()})
        vector_rows += [
            {"study_id": encoded.entry.study_id, "version": version, "side": side, "position": position}
            | {"content_key": key, "vector": vector.astype("<f4").tobytes()}
            for side, keyed in encoded.vectors.items()
            for position, (key, vector) in enumerate(keyed)
        ]
    put(db, entries, entry_rows)
    add(db, vectors, vector_rows)
    _count_terms(db, version, counts)


def _count_terms(db: Connection, version: int, changes: Mapping[int, int]) -> None:
    if rows := [{"version": version, "term": term, "reports": change} for term, change in changes.items() if change]:
        statement = insert(db, term_counts)
        summed = {"reports": term_counts.c.reports + statement.excluded.reports}
        db.execute(statement.on_conflict_do_update(index_elements=["version", "term"], set_=summed), rows)
    for chunk in chunks(term for term, change in changes.items() if change < 0):
        these = (term_counts.c.version == version) & term_counts.c.term.in_(chunk)
        db.execute(term_counts.delete().where(these, term_counts.c.reports <= 0))


def reports_with(db: Connection, version: int, terms: Iterable[int]) -> Counter[int]:
    """How many reports have each term, and ALL_REPORTS."""
    query = select(term_counts.c.term, term_counts.c.reports).where(term_counts.c.version == version)
    rows = (
        row for chunk in chunks([*terms, ALL_REPORTS]) for row in db.execute(query.where(term_counts.c.term.in_(chunk)))
    )
    return Counter({row.term: row.reports for row in rows})
