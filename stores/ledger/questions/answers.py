"""A language model's answers, by study and question. They follow their study's report."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select

from schemas.records.questions import COUNTED, WORTH_RETRYING, Outcome, PutQuestion
from schemas.records.study import Report
from schemas.study_filter import StudyFilter
from stores.ledger.archive import studies
from stores.ledger.archive.tables import model_answers, questioned
from stores.ledger.archive.tables import studies as studies_table
from stores.ledger.database import LISTED, AnyRow, add, put, rows_for
from stores.ledger.questions.questionnaires import members
from stores.ledger.queue import jobs

_c = model_answers.c


class Stored(NamedTuple):
    outcome: Outcome
    seconds: float
    """Its share of the time that the model took."""


class Counts(NamedTuple):
    statuses: Counter[str]
    labels: Counter[str]
    seconds: float


def digest(report: Report | None) -> str:
    return hashlib.sha256(report.text.encode(errors="surrogatepass")).hexdigest() if report else ""


def _stored(row: AnyRow) -> Stored:
    sentence = None if row.start_offset is None else (row.start_offset, row.end_offset)
    return Stored(Outcome(row.status, row.words if row.number is None else row.number, sentence), row.seconds)


def store(db: Connection, study_id: str, report: Report, question_key: str, stored: Stored) -> None:
    """The caller has checked, in this transaction, that the study has this report."""
    value, (start, end) = stored.outcome.value, stored.outcome.sentence or (None, None)
    row = {"study_id": study_id, "question_key": question_key, "report_digest": digest(report)}
    told = {"words": value if isinstance(value, str) else None, "number": None if isinstance(value, str) else value}
    rest = {"status": stored.outcome.status, "start_offset": start, "end_offset": end, "seconds": stored.seconds}
    put(db, model_answers, [{**row, **told, **rest}])


def of_studies(db: Connection, ids: Iterable[str], keys: Collection[str]) -> dict[tuple[str, str], Outcome]:
    """By study and question key."""
    query = select(model_answers).where(_c.study_id.in_(LISTED), _c.question_key.in_(keys))
    return {(row.study_id, row.question_key): _stored(row).outcome for row in rows_for(db, query, ids)}


def known(db: Connection, report: Report, question_key: str) -> Stored | None:
    """The answer that any study with this very report has. A failure is none."""
    same = (_c.report_digest == digest(report), _c.question_key == question_key, _c.status.not_in(WORTH_RETRYING))
    row = db.execute(select(model_answers).where(*same).limit(1)).first()
    return _stored(row) if row else None


def counts(
    db: Connection, questionnaire_id: str, questions: Sequence[PutQuestion], granted: StudyFilter
) -> defaultdict[str, Counts]:
    """By question key."""
    label = case((_c.question_key.in_([each.key for each in questions if each.question.labels]), _c.words))
    rows = members(questionnaire_id, granted, _c.question_key, _c.status, label.label("label"), _c.seconds)
    rows = rows.join(model_answers, _c.study_id == questioned.c.study_id)
    own = rows.where(_c.question_key.in_([each.key for each in questions])).subquery().c
    groups = (own.question_key, own.status, own.label)
    found: defaultdict[str, Counts] = defaultdict(lambda: Counts(Counter(), Counter(), 0))
    for key, status, words, count, seconds in db.execute(
        select(*groups, func.count(), func.sum(own.seconds)).group_by(*groups)
    ):
        found[key].statuses[status] += count
        found[key].labels[words] += count
        found[key] = found[key]._replace(seconds=found[key].seconds + seconds)
    return found


def count_uncounted(db: Connection, questionnaire_id: str, keys: Collection[str], granted: StudyFilter) -> int:
    rows = members(questionnaire_id, granted, func.count()).join(model_answers, _c.study_id == questioned.c.study_id)
    count: int = db.execute(rows.where(_c.question_key.in_(keys), _c.status.not_in(COUNTED))).scalar_one()
    return count


def ask_again(db: Connection, questionnaire_id: str, keys: Collection[str]) -> None:
    """Open the studies that have a failure. It stays on show until an answer replaces it."""
    failed = select(_c.study_id).where(_c.question_key.in_(keys), _c.status.in_(WORTH_RETRYING))
    own = (questioned.c.questionnaire_id == questionnaire_id) & questioned.c.study_id.in_(failed)
    db.execute(questioned.update().where(own).values(is_done=False))


_STALE = model_answers.delete().where(_c.study_id == bindparam("study"), _c.report_digest != bindparam("digest"))
_OPEN = select(questioned.c.questionnaire_id).where(questioned.c.study_id == bindparam("study"), ~questioned.c.is_done)


def follow_report(db: Connection, study_id: str, report: Report | None) -> None:
    """Delete the answers about any other text than this, and have the study's questionnaires ask again."""
    if db.execute(_STALE, {"study": study_id, "digest": digest(report)}).rowcount:
        db.execute(questioned.update().where(questioned.c.study_id == study_id).values(is_done=False))
    if report:
        jobs.enqueue(db, jobs.Kind.ASK, db.scalars(_OPEN, {"study": study_id}).all())


def hand_over(db: Connection, absorbed: Collection[str]) -> None:
    """A report that has joined its images takes its answers and its questionnaires along."""
    heirs = select(studies_table.c.id, studies_table.c.absorbed_by).where(studies_table.c.id.in_(LISTED))
    for study_id, heir in rows_for(db, heirs, absorbed):
        for table, changes in ((model_answers, {}), (questioned, {"is_done": False})):
            own = table.c.study_id == study_id
            rows = db.execute(select(table).where(own)).mappings()
            add(db, table, [{**row, "study_id": heir, **changes} for row in rows])
            db.execute(table.delete().where(own))
        row = studies.get(db, [heir]).get(heir)
        follow_report(db, heir, row.study.report if row and row.content else None)
