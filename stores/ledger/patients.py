"""Patient ids. Each has its own pseudonym, and belongs to the patient who goes by one of those."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from stores.ledger.database import add, chunks, put
from stores.ledger.tables.identity import merges, patients


@dataclass(frozen=True)
class PatientId:
    pseudonym: str
    value_key: str
    has_issuer: bool
    patient_id: str
    sealed: bytes
    """Every name and detail that has come with this id."""
    arrived_at: float
    erased: bool = False
    """An erased id stays, as keyed hashes alone, so that nothing is filed under it again."""


def get(db: Connection, pseudonyms: Collection[str]) -> dict[str, PatientId]:
    rows = db.execute(select(patients).where(patients.c.pseudonym.in_(pseudonyms)))
    return {row.pseudonym: PatientId(*row) for row in rows}


def of_patients(db: Connection, patient_ids: Collection[str]) -> list[PatientId]:
    query = select(patients).where(patients.c.patient_id.in_(patient_ids)).order_by(patients.c.arrived_at)
    return [PatientId(*row) for row in db.execute(query)]


def with_values(db: Connection, value_keys: Collection[str]) -> list[PatientId]:
    query = select(patients)
    return [
        PatientId(*row)
        for keys in chunks(value_keys)
        for row in db.execute(query.where(patients.c.value_key.in_(keys)))
    ]


def mark_erased(db: Connection, patient_ids: Collection[str]) -> None:
    db.execute(patients.update().where(patients.c.patient_id.in_(patient_ids)).values(erased=True))


def current_id(db: Connection, patient_id: str) -> str:
    """The pseudonym that a patient goes by now, also when asked by one from before a merge."""
    return db.scalar(select(patients.c.patient_id).where(patients.c.pseudonym == patient_id)) or patient_id


def save(db: Connection, ids: Iterable[PatientId]) -> None:
    put(db, patients, [asdict(one) for one in ids])


def add_merge(db: Connection, retired: str, survivor: str) -> None:
    add(db, merges, [{"retired": retired, "survivor": survivor}])


def related(db: Connection, pseudonyms: Collection[str]) -> tuple[list[PatientId], set[tuple[str, str]]]:
    """All ids that an equal value or a merge connects with these, and the merges among them."""
    found: dict[str, PatientId] = {}
    merged: set[tuple[str, str]] = set()
    wanted = set(pseudonyms)
    while wanted:
        values = select(patients.c.value_key).where(patients.c.pseudonym.in_(wanted))
        rows = db.execute(select(patients).where(patients.c.value_key.in_(values)))
        fresh = {row.pseudonym: PatientId(*row) for row in rows}
        found |= fresh
        theirs = select(merges).where(merges.c.retired.in_(fresh) | merges.c.survivor.in_(fresh))
        merged.update((row.retired, row.survivor) for row in db.execute(theirs))
        wanted = {end for merge in merged for end in merge} - found.keys()
    return list(found.values()), merged
