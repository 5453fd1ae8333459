"""For administrators: tokens, and the audit."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, BeforeValidator, Field

from schemas.api.access import TOKEN_DAYS, AuditFilter, AuditRecord, Caller, Role
from schemas.errors import BadQuery
from search_api.web.page import ThePage
from search_api.web.search_form import split_list
from services.access import accounts, sessions, tokens
from services.access.authorization import departments_of
from services.access.departments import require_known
from services.admin import audit_trail

router = APIRouter(prefix="/admin")

_ENTRIES = 200
_Day = Annotated[
    Annotated[date, Field(ge=date(1971, 1, 1), le=date(9000, 1, 1))] | None, BeforeValidator(lambda day: day or None)
]


class _NewToken(BaseModel):
    name: str
    role: Role
    departments: str = ""
    reidentify: bool = False
    days: float = TOKEN_DAYS
    as_link: bool = False
    account: str = ""
    new_department: bool = False


class _AuditForm(BaseModel):
    caller: str = ""
    action: str = ""
    study: str = ""
    since: _Day = None
    until: _Day = None
    refused: bool = False
    before: Annotated[int, Field(ge=0, lt=2**63)] | None = None


@router.get("/tokens")
def token_list(page: ThePage, renew: str = "") -> Response:
    """With `renew`, the form is filled in from that token."""
    listed = tokens.list_tokens(page.context, page.caller)
    return page.render(
        "admin/tokens.html",
        tokens=listed,
        like=next((token for token in listed if token.id == renew), None),
        accounts=accounts.listed(page.context, page.caller),
        departments=departments_of(page.context, page.caller),
        days=TOKEN_DAYS,
    )


@router.post("/tokens")
def create_token(page: ThePage) -> Response:
    new = page.read(_NewToken)
    holder = Caller(
        new.name.strip(), new.role, tuple(split_list(new.departments)), new.reidentify, account_id=new.account
    )
    if holder.role is Role.READER:
        require_known(page.context, page.caller, holder.departments, new=new.new_department)
        if not holder.departments:
            raise BadQuery("departments", "Give the reader a department, or they will see no study.")
    if new.as_link:
        return page.notice(sessions.sign_in_link(page.context, page.caller, holder))
    return page.notice(tokens.create(page.context, page.caller, holder, new.days))


@router.post("/tokens/{token_id}/revoke")
def revoke(token_id: str, page: ThePage) -> Response:
    revoked = tokens.revoke(page.context, page.caller, token_id)
    return page.back(page.gettext("The token of {name} is revoked.", name=", ".join(revoked.accounts)))


@router.post("/accounts/revoke")
def revoke_all(page: ThePage) -> Response:
    tokens.revoke(page.context, page.caller, page.field("account"), account_only=True)
    return page.back(page.gettext("{name} is signed out, and has no valid token.", name=page.field("account")))


@router.post("/accounts/merge")
def merge(page: ThePage) -> Response:
    accounts.merge(page.context, page.caller, page.field("source"), page.field("target"))
    return page.back(page.gettext("Done."))


def _midnight(day: date | None, days_later: int = 0) -> datetime | None:
    return datetime.combine(day + timedelta(days_later), time()).astimezone() if day else None


def _runs(entries: Sequence[AuditRecord]) -> list[list[AuditRecord]]:
    """Each preview on a page has an entry. One caller's run of them takes one row."""
    return [list(run) for _, run in groupby(entries, lambda one: one.caller if one.action == "image" else one.id)]


@router.get("/audit")
def audit(page: ThePage, form: Annotated[_AuditForm, Query()]) -> Response:
    caller, action, study = (text.strip() or None for text in (form.caller, form.action, form.study))
    only = AuditFilter(
        caller, action, study, since=_midnight(form.since), until=_midnight(form.until, 1), refused=form.refused
    )
    entries = audit_trail.page(page.context, page.caller, only, form.before, _ENTRIES + 1)
    older = page.request.url.include_query_params(before=entries[-2].id).query if len(entries) > _ENTRIES else None
    return page.render("admin/audit.html", runs=_runs(entries[:_ENTRIES]), form=form, older=older)


@router.post("/audit/verify")
def verify(page: ThePage) -> Response:
    verdict = audit_trail.verify(page.context, page.caller)
    sound = page.gettext("The chain is whole: {n:,} entries.", n=verdict.entries)
    return page.notice(page.gettext(verdict.fault) if verdict.fault else sound)
