"""For administrators: tokens and accounts."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from schemas.api.access import TOKEN_DAYS, Caller, Role
from schemas.errors import BadQuery
from search_api.web.page import ThePage
from search_api.web.search_form import split_list
from services.access import accounts, sessions, tokens
from services.access.authorization import departments_of
from services.access.departments import require_known

router = APIRouter(prefix="/admin")


class _NewToken(BaseModel):
    name: str
    role: Role
    departments: str = ""
    reidentify: bool = False
    days: float = TOKEN_DAYS
    as_link: bool = False
    account: str = ""
    new_department: bool = False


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
