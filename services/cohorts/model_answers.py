"""A language model's answers in a cohort: as conditions, beside its members, and as columns of its export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sqlalchemy import Connection

from encoders.questions import prompt
from runtime.context import Context
from schemas.api.access import Caller, Role
from schemas.api.notices import Notice
from schemas.api.search import MAX_LIMIT, AnswerFilter, Filters, Hit, ModelAnswer
from schemas.errors import BadQuery
from schemas.messages import Message
from schemas.records.questions import NOT_STATED, AnswerCondition, Outcome, PutQuestion, Question
from schemas.study_filter import StudyFilter
from services.access.authorization import require_reader, scope
from stores.crypto.vault import Vault
from stores.ledger.archive import studies
from stores.ledger.archive.studies import StudyRow
from stores.ledger.database import AnyRow
from stores.ledger.questions import answers, questionnaires

Gap = Literal["incomplete", "cut"]
"""Why a questionnaire may lack studies of its source."""

_GAPS: dict[Gap, str] = {
    "incomplete": Message(
        "The cohort may have been incomplete when the questions were written, as while studies are being taken in. "
        "Ask them anew to add any others. No report is asked twice."
    ),
    "cut": Message(
        "The questions go only to the saved search's first {limit:,} hits, and to its new arrivals. More may match: "
        "a cohort holds them all.",
        limit=MAX_LIMIT,
    ),
}


@dataclass(frozen=True)
class Definition:
    """What is sealed of a questionnaire."""

    name: str
    questions: tuple[Question, ...]
    model: str
    filters: Filters | None
    collection_id: str | None
    saved_search_id: str | None
    watched_from: float
    """The saved search has yet to be checked for what arrived after this."""
    without_report: int
    """How many studies were left out for having none."""
    departments: tuple[str, ...] | None
    """The keys of those that its owner had then. None for all."""
    gap: Gap | None


@dataclass(frozen=True)
class Opened:
    row: AnyRow
    vault: Vault

    @property
    def id(self) -> str:
        return str(self.row.id)

    @cached_property
    def definition(self) -> Definition:
        return self.vault.unseal(Definition, self.row.sealed)

    @cached_property
    def questions(self) -> tuple[PutQuestion, ...]:
        model = self.definition.model
        return tuple(
            PutQuestion(self.id, number, each, model, self._key(each, model))
            for number, each in enumerate(self.definition.questions, 1)
        )

    def _key(self, question: Question, model: str) -> str:
        return self.vault.key("question", prompt.VERSION, model, question.kind, question.text, *question.choices)


def open_to(context: Context, db: Connection, caller: Caller, questionnaire_id: str) -> Opened | None:
    """A questionnaire is its owner's, and the admins'."""
    require_reader(caller)
    row = questionnaires.get(db, questionnaire_id) if questionnaire_id.isprintable() else None
    return Opened(row, context.vault) if row and (row.owner == caller.account or caller.role is Role.ADMIN) else None


def _values(question: Question, given: AnswerFilter) -> tuple[str, ...]:
    is_ranged = given.at_least is not None or given.at_most is not None
    if is_ranged and (question.kind != "number" or given.values):
        raise BadQuery("filters.answers", "Only a number has a range, and then the condition takes no values.")
    allowed = {label.casefold(): label for label in (*question.labels, NOT_STATED)}
    if question.kind != "text" and any(value.casefold() not in allowed for value in given.values):
        raise BadQuery("filters.answers", "It must be one of these: {expected}.", expected=", ".join(allowed.values()))
    return tuple(allowed.get(value.casefold(), value) for value in given.values)


def conditions_of(
    context: Context, db: Connection, caller: Caller, filters: Sequence[AnswerFilter]
) -> tuple[AnswerCondition, ...]:
    found = []
    for given in filters:
        if not (opened := open_to(context, db, caller, given.questionnaire)):
            raise BadQuery("filters.answers", "There is no such questionnaire.")
        if given.question is None:
            found.append(AnswerCondition(opened.id, opened.questions))
            continue
        if given.question > len(opened.questions):
            raise BadQuery("filters.answers", "The questionnaire has no question {number}.", number=given.question)
        put = opened.questions[given.question - 1]
        values = _values(put.question, given)
        found.append(AnswerCondition(opened.id, (put,), put, values, given.at_least, given.at_most))
    return tuple(found)


def label_of(context: Context, caller: Caller, given: AnswerFilter) -> str | None:
    """The question that a condition is about, or else its questionnaire's name."""
    with context.ledger.read() as db:
        opened = open_to(context, db, caller, given.questionnaire)
    texts = {put.number: put.question.text for put in opened.questions} if opened else {}
    return texts.get(given.question or 0, opened.definition.name if opened else None)


def shown(conditions: Sequence[AnswerCondition]) -> list[PutQuestion]:
    return list(dict.fromkeys(put for condition in conditions for put in condition.shown))


def from_model(model: str) -> Notice:
    text = Message("These answers come from the language model {model}, and may be wrong.", model=model)
    return Notice(code="model", text=text)


def of_source(definition: Definition) -> list[Notice]:
    return [Notice(code="partial", text=_GAPS[definition.gap])] if definition.gap else []


def notices(context: Context, db: Connection, caller: Caller, filters: Sequence[AnswerFilter]) -> list[Notice]:
    """Whose answers they are, and how many reports could not be counted."""
    conditions, granted = conditions_of(context, db, caller, filters), scope(context.settings, caller)
    found = [from_model(model) for model in dict.fromkeys(put.model for put in shown(conditions))]
    left = uncounted = 0
    for each in dict.fromkeys(condition.questionnaire_id for condition in conditions):
        if opened := open_to(context, db, caller, each):
            found += [notice for notice in of_source(opened.definition) if notice not in found]
        progress = questionnaires.progress(db, each, granted, 0)
        left += progress.reports - progress.done
        keys = [put.key for put in shown(conditions) if put.questionnaire_id == each]
        uncounted += answers.count_uncounted(db, each, keys, granted)
    if left:
        text = Message("This is incomplete. Reports that the model has not answered yet: {count:,}.", count=left)
        found.append(Notice(code="unanswered", text=text))
    if uncounted:
        text = Message(
            "Answers that are unsupported, failed or too long, and do not count: {count:,}.", count=uncounted
        )
        found.append(Notice(code="uncounted", text=text))
    return found


def _model_answer(put: PutQuestion, row: StudyRow, outcome: Outcome | None) -> ModelAnswer:
    start, end = (outcome and outcome.sentence) or (None, None)
    report = row.study.report
    return ModelAnswer(
        questionnaire=put.questionnaire_id,
        question=put.number,
        text=put.question.text,
        kind=put.question.kind,
        model=put.model,
        status=outcome.status if outcome else "pending",
        value=outcome.value if outcome else None,
        sentence=report.text[start:end] if report and start is not None else None,
        start=start,
        end=end,
    )


def of_members(
    db: Connection, questions: Sequence[PutQuestion], members: Mapping[str, StudyRow]
) -> dict[str, list[ModelAnswer]]:
    stored = answers.of_studies(db, members, [put.key for put in questions]) if questions else {}
    return {
        study_id: [_model_answer(put, row, stored.get((study_id, put.key))) for put in questions]
        for study_id, row in members.items()
    }


def beside(context: Context, conditions: Sequence[AnswerCondition], hits: list[Hit]) -> list[Hit]:
    """Ranked hits, with their answers."""
    if not conditions:
        return hits
    with context.ledger.read() as db:
        given = of_members(db, shown(conditions), studies.get(db, [hit.study_id for hit in hits], StudyFilter()))
    return [hit.model_copy(update={"answers": given.get(hit.study_id, [])}) for hit in hits]


def answer_columns(questions: Sequence[PutQuestion]) -> list[str]:
    names = ("question", "model_answer", "answer_status", "answer_sentence", "model")
    return [f"{name}_{number}" for number in range(1, len(questions) + 1) for name in names]


def answer_cells(given: Sequence[ModelAnswer]) -> list[object]:
    return [cell for each in given for cell in (each.text, each.value, each.status, each.sentence, each.model)]
