"""Whose entries a worklist shows."""

from dataclasses import replace

from schemas.api.access import Caller
from schemas.settings import Settings
from schemas.study_filter import StudyFilter
from services.access.authorization import department_keys, scope


def listed_scope(settings: Settings, caller: Caller, department: str | None) -> StudyFilter:
    """The caller's departments, or the one of them that is asked for."""
    granted = scope(settings, caller)
    if department is None:
        return granted
    asked = department_keys(settings, [department])
    return replace(granted, departments=asked if granted.departments is None or asked[0] in granted.departments else ())
