"""A questionnaire's progress and answers, as far as the caller's departments reach."""

from datetime import UTC, datetime

from sqlalchemy import Connection

from runtime.context import Context
from schemas.api.access import Caller, Role
from schemas.api.notices import Notice
from schemas.api.questions import TRIAL_SIZE, AnsweredStudies, Questionnaire, QuestionnaireView, State, Tally
from schemas.api.research import ExportRequest, Format
from schemas.api.search import AnswerFilter, Filters
from schemas.messages import Message
from schemas.records.questions import PutQuestion
from services.access.authorization import require_reader, scope
from services.audit.log import record_access
from services.cohorts import model_answers
from services.cohorts.model_answers import Opened
from services.questions.questionnaires import own
from services.research.export import Download, of_search
from services.search import hits
from stores.ledger.archive import studies
from stores.ledger.questions import answers, questionnaires
from stores.ledger.queue import jobs


def _state(opened: Opened, progress: questionnaires.Progress) -> State:
    if opened.row.halt:
        return "paused" if opened.row.halt == "paused" else "cancelled"
    is_watched, is_done = bool(opened.definition.saved_search_id), progress.done == progress.reports
    if is_done and not is_watched:
        return "done"
    if not opened.row.is_started:
        return "trial" if progress.left_in_trial else "tried"
    return "watching" if is_done else "running"


def _summary(context: Context, db: Connection, caller: Caller, opened: Opened) -> Questionnaire:
    progress = questionnaires.progress(db, opened.id, scope(context.settings, caller), TRIAL_SIZE)
    given_up = (jobs.failure(db, kind, opened.id) for kind in (jobs.Kind.ASK, jobs.Kind.GATHER))
    state = _state(opened, progress)
    # The work may wait for reports that this caller cannot see.
    waiting_for = opened.row.waiting_for if state in ("trial", "running", "paused") else None
    return Questionnaire(
        id=opened.id,
        name=opened.definition.name,
        owner=opened.row.owner,
        model=opened.definition.model,
        created_at=datetime.fromtimestamp(opened.row.created_at, UTC),
        state=state,
        reports=progress.reports,
        reports_done=progress.done,
        waiting_for=next(filter(None, given_up), waiting_for),
        saved_search_id=opened.definition.saved_search_id,
    )


def listed(context: Context, caller: Caller) -> list[Questionnaire]:
    """An admin sees everyone's, since they all share one model."""
    require_reader(caller)
    with context.ledger.read() as db:
        rows = questionnaires.of_owner(db, None if caller.role is Role.ADMIN else caller.account)
        return [_summary(context, db, caller, Opened(row, context.vault)) for row in rows]


def _tally(put: PutQuestion, counts: answers.Counts) -> Tally:
    question, statuses = put.question, counts.statuses
    return Tally(
        number=put.number,
        text=question.text,
        kind=question.kind,
        choices=list(question.choices),
        answered=statuses["answered"],
        values={label: counts.labels[label] for label in question.labels},
        not_stated=statuses["not_stated"],
        unsupported=statuses["unsupported"],
        failed=statuses["failed"],
        too_long=statuses["too_long"],
    )


def view(context: Context, caller: Caller, questionnaire_id: str) -> QuestionnaireView:
    """This gives counts and no study, and is polled, so it is not audited."""
    with context.ledger.read() as db:
        opened = own(context, db, caller, questionnaire_id)
        summary = _summary(context, db, caller, opened)
        counts = answers.counts(db, opened.id, opened.questions, scope(context.settings, caller))
    given = sum(each.statuses.total() for each in counts.values())
    left, seconds = summary.reports * len(opened.questions) - given, sum(each.seconds for each in counts.values())
    notices = [model_answers.from_model(summary.model), *model_answers.of_source(opened.definition)]
    if count := opened.definition.without_report:
        text = Message("Studies that were left out because they had no report: {count:,}.", count=count)
        notices.append(Notice(code="without_report", text=text))
    return QuestionnaireView(
        **dict(summary),
        notices=notices,
        filters=opened.definition.filters,
        collection_id=opened.definition.collection_id,
        questions=[_tally(put, counts[put.key]) for put in opened.questions],
        seconds_left=left * seconds / given if given else None,
    )


def answered(context: Context, caller: Caller, questionnaire_id: str, offset: int, limit: int) -> AnsweredStudies:
    granted = scope(context.settings, caller)
    with context.ledger.read() as db:
        opened = own(context, db, caller, questionnaire_id)
        ids = questionnaires.done(db, opened.id, granted, offset, limit)
        rows = studies.get(db, ids)
        given = model_answers.of_members(db, opened.questions, rows)
        total = questionnaires.progress(db, opened.id, granted, TRIAL_SIZE).done
        notices = model_answers.notices(context, db, caller, [AnswerFilter(questionnaire=opened.id)])
    record_access(context, caller, "read answers", ids, {"questionnaire": opened.id})
    found = [hits.hit(rows[each].study).model_copy(update={"answers": given[each]}) for each in ids]
    return AnsweredStudies(hits=found, total=total, notices=notices)


def export(context: Context, caller: Caller, questionnaire_id: str, kind: Format) -> Download:
    with context.ledger.read() as db:
        whole = AnswerFilter(questionnaire=own(context, db, caller, questionnaire_id).id)
    return of_search(context, caller, ExportRequest.model_validate({"filters": Filters(answers=[whole])}), kind)
