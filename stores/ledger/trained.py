"""The models that a site has trained or is training, the pairs that they learn from, and those that they doubt."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from schemas.learning import DoubtedPair, TrainingStage
from schemas.model import ModelSpec
from stores.ledger import jobs
from stores.ledger.database import put
from stores.ledger.tables.archive import studies
from stores.ledger.tables.learning import doubted_pairs, trained_models
from stores.ledger.tables.work import jobs as job_rows

_SPEC = TypeAdapter(ModelSpec)


@dataclass(frozen=True)
class ModelRow:
    name: str
    stage: TrainingStage
    created_at: float
    recipe: str
    spec: ModelSpec
    """While it trains, the model that it starts from."""
    progress: float
    note: str
    checkpoint_key: str | None
    history: str | None
    """What the training has to tell, in JSON."""


def listed(db: Connection) -> list[ModelRow]:
    """A training whose job is in the quarantine has failed."""
    its_job = (job_rows.c.kind == jobs.Kind.TRAIN) & (job_rows.c.subject == trained_models.c.name)
    query = select(trained_models, job_rows.c.failure).outerjoin(job_rows, its_job).order_by("created_at")
    found = []
    for row in db.execute(query):
        fields = row._asdict() | {"spec": _SPEC.validate_json(row.spec)}
        if failure := fields.pop("failure"):
            fields |= {"stage": "failed", "note": failure}
        found.append(ModelRow(**fields))
    return found


def get(db: Connection, name: str) -> ModelRow | None:
    return next((row for row in listed(db) if row.name == name), None)


def begin(db: Connection, name: str, recipe: str, base: ModelSpec) -> None:
    row = {"name": name, "stage": "training", "created_at": time.time(), "recipe": recipe, "progress": 0, "note": ""}
    put(db, trained_models, [row | {"spec": _SPEC.dump_json(base).decode(), "checkpoint_key": None, "history": None}])
    jobs.enqueue(db, jobs.Kind.TRAIN, [name])


def update(db: Connection, name: str, spec: ModelSpec | None = None, **values: Any) -> None:
    values |= {"spec": _SPEC.dump_json(spec).decode()} if spec else {}
    db.execute(trained_models.update().where(trained_models.c.name == name).values(**values))


def remove(db: Connection, model: ModelRow) -> None:
    db.execute(trained_models.delete().where(trained_models.c.name == model.name))
    jobs.cancel(db, jobs.Kind.TRAIN, [model.name])
    jobs.enqueue(db, jobs.Kind.DISCARD, filter(None, [model.checkpoint_key]))


def reported(db: Connection, paired: bool) -> Iterator[tuple[str, str]]:
    """Studies with a report, and their patients. Pseudonyms are hashes, so the first rows are a fair sample."""
    wanted = studies.c.has_report & (studies.c.valid_until > int(time.time()))
    query = select(studies.c.id, studies.c.patient_id).where(wanted & studies.c.has_images if paired else wanted)
    with db.execute(query.order_by("patient_id", "id"), execution_options={"yield_per": 1000}) as rows:
        yield from rows.tuples()


def replace_doubts(db: Connection, model: str, doubts: Mapping[tuple[str, int], float]) -> None:
    """`doubts` are similarities by study and revision. A dismissal holds until the study changes."""
    db.execute(doubted_pairs.delete().where(~doubted_pairs.c.dismissed))
    dismissed = set(db.execute(select(doubted_pairs.c.study_id, doubted_pairs.c.revision)).tuples())
    fresh = {"model": model, "found_at": time.time(), "dismissed": False}
    rows = [
        {"study_id": study_id, "revision": revision, "similarity": similarity, **fresh}
        for (study_id, revision), similarity in doubts.items()
        if (study_id, revision) not in dismissed
    ]
    put(db, doubted_pairs, rows)


def doubts(db: Connection, limit: int) -> list[DoubtedPair]:
    """The least alike first. A study that has changed since, as by being unlinked, is no longer doubted."""
    unchanged = (studies.c.id == doubted_pairs.c.study_id) & (studies.c.revision == doubted_pairs.c.revision)
    query = select(doubted_pairs).join(studies, unchanged).where(~doubted_pairs.c.dismissed)
    return [DoubtedPair(**row._mapping) for row in db.execute(query.order_by("similarity").limit(limit))]


def dismiss_doubt(db: Connection, study_id: str) -> bool:
    open_doubt = (doubted_pairs.c.study_id == study_id) & ~doubted_pairs.c.dismissed
    return bool(db.execute(doubted_pairs.update().where(open_doubt).values(dismissed=True)).rowcount)
