"""Every request is signed in and counted here before its body is read, and every refusal is audited on its way out."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ingest.site import Site
from schemas.access import Caller, Role, SignInFailed
from schemas.errors import Outage
from search_api.access import withheld
from search_api.auth import oidc, sessions
from search_api.auth.limits import Allowances
from search_api.auth.refusals import STRANGER, Refusals
from search_api.auth.sessions import Session
from search_api.redacting import named_ids
from stores.ledger import access

log = logging.getLogger(__name__)

API = "/v1/"
NO_TOKEN = "Send a valid token as `Authorization: Bearer TOKEN`."
CHALLENGE = {"WWW-Authenticate": "Bearer"}
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


@dataclass(frozen=True)
class Visit:
    """Whom a request's credentials have shown it to be from."""

    bearer: Caller | None = None
    session: Session | None = None
    lapsed: Caller | None = None
    """The holder of a revoked or expired token."""

    @property
    def caller(self) -> Caller | None:
        return self.session.caller if self.session else self.bearer

    def api_caller(self, method: str) -> Caller | None:
        """Another site can make a browser send its cookie, so without a CSRF secret the cookie only reads."""
        return self.caller if method == "GET" else self.bearer


def _with_bearer(site: Site, token: str) -> Visit:
    if site.settings.oidc and not token.startswith(access.PREFIX):
        try:
            return Visit(bearer=oidc.bearer(site, token))
        except SignInFailed:
            return Visit()
    with site.ledger.read() as db:
        found = access.find(db, token)
    if found is None:
        return Visit()
    return Visit(bearer=found.holder) if found.state == "active" else Visit(lapsed=found.holder)


async def _sign_in(site: Site, request: Request) -> Visit:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await run_in_threadpool(_with_bearer, site, token.strip())
    if cookie := request.cookies.get(sessions.COOKIE):
        return Visit(session=await run_in_threadpool(sessions.resume, site, cookie))
    return Visit()


def _address(request: Request) -> str | None:
    try:
        return str(ip_address(request.client.host.partition("%")[0])) if request.client else None
    except ValueError:
        return None


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._refusals = app, Refusals()

    @cached_property
    def _allowances(self) -> Allowances:
        most = self._site.settings.requests_per_minute
        return Allowances(most, most / 60)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        self._site: Site = request.app.state.site
        try:
            request.state.visit = visit = await _sign_in(self._site, request)
        except Outage as outage:
            log.warning("A caller could not be signed in. %s", outage)
            down = JSONResponse({"detail": "Signing in is not possible just now."}, 503, {"Retry-After": "5"})
            return await down(scope, receive, send)
        withheld.set(studies := list[str]())

        async def send_audited(message: Message) -> None:
            if message["type"] == "http.response.start":
                await self._audit(request, visit, message["status"], studies)
            await send(message)

        return await (self._refusal(request, visit) or self._app)(scope, receive, send_audited)

    def _refusal(self, request: Request, visit: Visit) -> Response | None:
        if request.scope["path"].startswith(API) and not visit.api_caller(request.method):
            return JSONResponse({"detail": NO_TOKEN}, 401, CHALLENGE)
        # A PACS sends one request for each instance, and may not try again.
        caller = visit.caller
        if caller and caller.role is not Role.INGEST and (wait := math.ceil(self._allowances.take(caller.name))):
            return JSONResponse({"detail": f"Too many requests. Wait {wait} s."}, 429, {"Retry-After": str(wait)})
        return None

    async def _audit(self, request: Request, visit: Visit, status: int, studies: list[str]) -> None:
        # The path itself is not kept: anything can be typed there.
        route = getattr(request.scope.get("route"), "path", None)
        if status in (401, 403, 429) or (status == 404 and route and visit.caller):
            asked = {
                "method": request.method if request.method in _METHODS else None,
                "route": route,
                "address": _address(request),
                "named": named_ids(" ".join([*studies, request.scope["path"]]))[:10],
            }
            caller = visit.caller or visit.lapsed or STRANGER
            # Whatever a stranger is refused, it is for want of signing in; and so it counts against their allowance.
            status = status if visit.caller else 401
            await self._refusals.note(self._site, caller, status, {key: value for key, value in asked.items() if value})
