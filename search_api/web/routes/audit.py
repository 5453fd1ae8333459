"""For administrators: the audit, and the check of its chain."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, BeforeValidator, Field

from schemas.api.access import AuditFilter, AuditRecord, Verdict
from search_api.web.page import Page, ThePage
from services.admin import audit_trail

router = APIRouter(prefix="/admin/audit")

_ENTRIES = 200
_AFTER_A_FAULT = 3
_Blank = BeforeValidator(lambda typed: typed or None)
_Day = Annotated[Annotated[date, Field(ge=date(1971, 1, 1), le=date(9000, 1, 1))] | None, _Blank]
_Number = Annotated[Annotated[int, Field(ge=1, lt=2**62)] | None, _Blank]


class _AuditForm(BaseModel):
    caller: str = ""
    action: str = ""
    study: str = ""
    since: _Day = None
    until: _Day = None
    refused: bool = False
    exact: bool = False
    entry: _Number = None
    """The list begins at this one, and goes back in time."""


def _midnight(day: date | None, days_later: int = 0) -> datetime | None:
    return datetime.combine(day + timedelta(days_later), time()).astimezone() if day else None


def _runs(entries: Sequence[AuditRecord], apart: int | None) -> list[list[AuditRecord]]:
    """Each preview on a page has an entry. One caller's run of them takes one row, which ends at the entry `apart`."""

    def run_of(entry: AuditRecord) -> object:
        return (entry.caller, entry.id > (apart or 0)) if entry.action == "image" and entry.id != apart else entry.id

    return [list(run) for _, run in groupby(entries, run_of)]


def _listing(page: Page, form: _AuditForm, verdict: Verdict | None = None) -> Response:
    caller, action, study = (text.strip() or None for text in (form.caller, form.action, form.study))
    since, until = _midnight(form.since), _midnight(form.until, 1)
    only = AuditFilter(caller, action, study, since, until, form.refused, partly=not form.exact)
    faulty = verdict.entry if verdict else None
    newest = faulty + _AFTER_A_FAULT if faulty else form.entry
    entries = audit_trail.page(page.context, page.caller, only, newest and newest + 1, _ENTRIES + 1)
    older = page.request.url.include_query_params(entry=entries[-1].id).query if len(entries) > _ENTRIES else None
    runs: list[list[AuditRecord] | None] = [*_runs(entries[:_ENTRIES], faulty)]
    if faulty and all(entry.id != faulty for entry in entries):
        runs.insert(sum(run[0].id > faulty for run in runs if run), None)
    shown = {"runs": runs, "form": form, "older": older, "verdict": verdict, "faulty": faulty}
    return page.render("admin/audit.html", path=router.prefix, **shown)


@router.get("")
@router.get("/verify")
def audit(page: ThePage, form: Annotated[_AuditForm, Query()]) -> Response:
    """After a check, the switches of language and theme return to the second address."""
    return _listing(page, form)


@router.post("/verify")
def verify(page: ThePage) -> Response:
    """The verdict stays on the page, above the entries around the fault."""
    verdict = audit_trail.verify(page.context, page.caller, page.field("checkpoint").strip() or None)
    return _listing(page, _AuditForm(), verdict)
