"""Signing in and out, and the choices of language and theme."""

import hmac
import secrets
from collections.abc import Callable
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from schemas.api.access import SignInFailed
from schemas.messages import Message
from search_api import oidc
from search_api.routes.dependencies import TheSession
from search_api.web.i18n import LOCALE_COOKIE
from search_api.web.page import Guest, TheGuest, own_path
from search_api.web.rendering import THEME_COOKIE
from services.access import sessions

router = APIRouter()

_FORM_COOKIE = "radkin_sign_in"
"""The form repeats it, so that another site cannot sign a browser in as someone else."""
_PENDING_COOKIE = "radkin_pending"
_YEAR = 365 * 24 * 3600
Next = Annotated[str, Query(alias="next", max_length=2000)]


def _form(guest: Guest, then: str, problem: str = "") -> Response:
    nonce = guest.request.cookies.get(_FORM_COOKIE, "")
    nonce = nonce if nonce.isascii() and nonce.isalnum() else secrets.token_hex(16)
    values = {"then": own_path(then), "problem": problem, "nonce": nonce, "provider": guest.context.settings.oidc}
    form = guest.render("sign-in.html", 401 if problem else 200, ended="ended" in guest.request.query_params, **values)
    return guest.set_cookie(form, _FORM_COOKIE, nonce)


def _enter(guest: Guest, then: str, opening: Callable[[], str]) -> Response:
    try:
        cookie = opening()
    except SignInFailed as failure:
        return _form(guest, then, str(failure))
    if earlier := guest.request.cookies.get(sessions.COOKIE):
        sessions.close(guest.context, earlier)
    return guest.set_cookie(RedirectResponse(own_path(then), 303), sessions.COOKIE, cookie)


@router.get(sessions.LINK_PATH)
def sign_in(guest: TheGuest, then: Next = "/", code: str = "") -> Response:
    return _enter(guest, then, lambda: sessions.open_with_link(guest.context, code)) if code else _form(guest, then)


@router.post(sessions.LINK_PATH)
def with_token(guest: TheGuest) -> Response:
    nonce, then = guest.request.cookies.get(_FORM_COOKIE, ""), guest.field("next")
    if not (nonce and hmac.compare_digest(nonce.encode(), guest.field("nonce").encode(errors="replace"))):
        return _form(guest, then, Message("The form is from another session. Load the page again."))
    return _enter(guest, then, lambda: sessions.open_with_token(guest.context, guest.field("token")))


@router.get(f"{sessions.LINK_PATH}/provider")
def to_provider(guest: TheGuest, then: Next = "/") -> Response:
    url, pending = oidc.begin(guest.context)
    value = f"{pending}:{quote(own_path(then), safe='')}"
    return guest.set_cookie(RedirectResponse(url, 303), _PENDING_COOKIE, value, oidc.PENDING_SECONDS)


@router.get(oidc.CALLBACK_PATH)
def from_provider(guest: TheGuest) -> Response:
    pending, _, then = guest.request.cookies.get(_PENDING_COOKIE, "").partition(":")
    response = _enter(guest, unquote(then), lambda: oidc.finish(guest.context, pending, guest.request.query_params))
    return guest.set_cookie(response, _PENDING_COOKIE, "", 0)


@router.post("/sign-out")
def sign_out(guest: TheGuest, session: TheSession) -> Response:
    """It succeeds too if the session has ended already."""
    response = guest.redirect(sessions.LINK_PATH)
    if session:
        session.check_csrf(guest.field("csrf"))
        sessions.close(guest.context, guest.request.cookies[sessions.COOKIE])
    # Another site's form comes without the cookie, and must not be able to delete it.
    return guest.set_cookie(response, sessions.COOKIE, "", 0) if sessions.COOKIE in guest.request.cookies else response


@router.get(sessions.CHECK_PATH)
async def present_session(session: TheSession) -> dict[str, str | float | None]:
    """The reader may have signed in again in another tab, hence the secret. No other site can read the answer."""
    if session is None:
        return {"account": None, "csrf": None, "seconds": 0}
    return {"account": session.caller.account, "csrf": session.csrf, "seconds": session.seconds}


@router.get("/prefer")
def prefer(guest: TheGuest, language: str = "", theme: str = "") -> Response:
    if language:
        return guest.set_cookie(guest.back(), LOCALE_COOKIE, "zh" if language == "zh" else "en", _YEAR)
    return guest.set_cookie(guest.back(), THEME_COOKIE, "light" if theme == "light" else "dark", _YEAR)
