"""A collection's studies as cases to work out: the history and the images, and nothing else that the report says."""

import re

from ingest.formats.text.layout import find_marks
from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.research import Case, Lesson
from schemas.records.study import Report, Study
from services.audit.log import record_access
from services.research.collections import summary
from services.research.membership import members_of, present_id, visible
from services.search import hits
from stores.ledger.archive import studies

_SENTENCE = re.compile(r".*?(?:。|(?<=\w{3})\.(?=\s)|$)", re.MULTILINE)


def history_of(report: Report) -> str:
    """Where no heading opens the findings, the history may run on into them, so only its first sentence is shown."""
    history = report.section("history")
    if any(mark.meaning == "findings" for mark in find_marks(report.text)):
        return history
    first = next(_SENTENCE.finditer(history))[0].strip()
    return first if first == history else f"{first} …"


def _case(study: Study, position: int) -> Case:
    """`Case` lists all that is shown. A series' description is blanked, since it can name the diagnosis."""
    view = hits.view(study, (), [])
    images = [image.model_copy(update={"description": ""}) for image in view.images]
    shown = {"history": history_of(study.report) if study.report else "", "images": images, "cover": study.cover}
    return Case.model_validate(dict(view) | shown | {"position": position})


def lesson(context: Context, caller: Caller, collection_id: str, offset: int, limit: int) -> Lesson:
    with context.ledger.read() as db:
        row = visible(context.settings, db, caller, collection_id)
        members = list(members_of(context.settings, db, caller, row))
        rows = studies.get(db, shown := members[offset : offset + limit])
    record_access(context, caller, "read cases", shown, {"collection": row.id})
    cases = [_case(rows[study_id].study, position) for position, study_id in enumerate(shown, offset + 1)]
    return Lesson(**dict(summary(context.vault, caller, row, len(members))), cases=cases)


def around(
    context: Context, caller: Caller, collection_id: str, study_id: str
) -> tuple[Lesson, str | None, str | None]:
    """The lesson with that one case, and the ids of the cases before and after it."""
    with context.ledger.read() as db:
        row = visible(context.settings, db, caller, collection_id)
        members = members_of(context.settings, db, caller, row)
        study_id, order = present_id(members, study_id), [None, *members, None]
        study = studies.get(db, [study_id])[study_id].study
    record_access(context, caller, "read cases", [study_id], {"collection": row.id})
    position = order.index(study_id)
    shown = Lesson(**dict(summary(context.vault, caller, row, len(members))), cases=[_case(study, position)])
    return shown, order[position - 1], order[position + 1]
