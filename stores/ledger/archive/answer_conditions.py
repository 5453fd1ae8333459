"""A condition on a language model's answers, as one on a row of `studies`."""

from sqlalchemy import ColumnElement, false, func, or_, select

from schemas.records.questions import COUNTED, NOT_STATED, AnswerCondition
from stores.ledger.archive.tables import model_answers, questioned, studies


def answered(condition: AnswerCondition, by_id: bool) -> ColumnElement[bool]:
    """`by_id` says that the query has few studies, which are then looked up one by one."""
    members = select(questioned.c.study_id).where(questioned.c.questionnaire_id == condition.questionnaire_id)
    if tested := condition.tested:
        c = model_answers.c
        members = members.join(model_answers, (c.study_id == questioned.c.study_id) & (c.question_key == tested.key))
        members = members.where(c.status.in_(COUNTED), *_fits(condition, is_text=tested.question.kind == "text"))
    return members.where(questioned.c.study_id == studies.c.id).exists() if by_id else studies.c.id.in_(members)


def _fits(condition: AnswerCondition, is_text: bool) -> list[ColumnElement[bool]]:
    c = model_answers.c

    def has(value: str) -> ColumnElement[bool]:
        if value == NOT_STATED:
            return c.status == "not_stated"
        return func.lower(c.words).contains(value.lower(), autoescape=True) if is_text else c.words == value

    found = [or_(false(), *map(has, condition.values))] if condition.values else []
    found += [] if condition.at_least is None else [c.number >= condition.at_least]
    return found + ([] if condition.at_most is None else [c.number <= condition.at_most])
