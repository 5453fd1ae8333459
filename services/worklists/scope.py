"""Whose entries a worklist shows, and whether it shows them all."""

from dataclasses import replace

from ingest.worklists.reading import worklist_rules
from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.notices import Notice
from schemas.messages import Message
from schemas.settings import Settings
from schemas.study_filter import StudyFilter
from services.access.authorization import department_keys, scope
from services.search import completeness
from stores.ledger.worklists import examinations

_UNREAD = Notice(
    code="incomplete",
    text=Message(
        "This list is out of date after an upgrade or a change of settings. It is renewed while Radkin is up."
    ),
)


def listed_scope(settings: Settings, caller: Caller, department: str | None) -> StudyFilter:
    """The caller's departments, or the one of them that is asked for."""
    granted = scope(settings, caller)
    if department is None:
        return granted
    asked = department_keys(settings, [department])
    return replace(granted, departments=asked if granted.departments is None or asked[0] in granted.departments else ())


def notices_of(context: Context) -> list[Notice]:
    with context.ledger.read() as db:
        is_unread = examinations.awaits_reading(db, worklist_rules(context.settings))
    return completeness.of_ledger(context) or [_UNREAD] * is_unread
