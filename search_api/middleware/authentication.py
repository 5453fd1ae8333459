"""Finding out whom a request is from, before its body is read."""

import logging
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from runtime.context import Context
from schemas.api.access import Caller, SignInFailed
from schemas.errors import Unavailable
from search_api import oidc
from search_api.middleware import HEALTH_PATHS, HttpMiddleware
from search_api.middleware.concurrency import ReservedThreads
from services.access import accounts, sessions, tokens

log = logging.getLogger(__name__)

API = "/v1/"
NO_TOKEN = "Send a valid token as `Authorization: Bearer TOKEN`."
CHALLENGE = {"WWW-Authenticate": "Bearer"}


@dataclass(frozen=True)
class Credentials:
    """Whom a request's token or cookie belongs to."""

    bearer: Caller | None = None
    session: sessions.Session | None = None
    former_bearer: Caller | None = None
    """The holder of a revoked or expired token."""

    @property
    def caller(self) -> Caller | None:
        return self.session.caller if self.session else self.bearer

    def api_caller(self, method: str) -> Caller | None:
        """Another website can make a browser send its cookie, so without a CSRF secret the cookie only reads."""
        return self.caller if method == "GET" else self.bearer


def _check_token(context: Context, token: str) -> Credentials:
    if context.settings.oidc and not tokens.is_issued_here(token):
        try:
            return Credentials(bearer=accounts.identified(context, oidc.bearer(context, token)))
        except SignInFailed:
            return Credentials()
    if found := tokens.find(context, token):
        return Credentials(bearer=found.holder) if found.state == "active" else Credentials(former_bearer=found.holder)
    return Credentials()


@dataclass(eq=False)
class Authentication(HttpMiddleware):
    """Sets `request.state.credentials`, and answers 401 to a call of the API that has no valid ones."""

    context: Context
    threads: ReservedThreads

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        # If the check fails, the error page and the audit still read this.
        request.state.credentials = Credentials()
        if scope["path"] not in HEALTH_PATHS:
            request.state.credentials = await self._check(request)
        if scope["path"].startswith(API) and not request.state.credentials.api_caller(request.method):
            raise HTTPException(401, NO_TOKEN, CHALLENGE)
        await self.app(scope, receive, send)

    async def _check(self, request: Request) -> Credentials:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() == "bearer":
                return await self.threads.run(_check_token, self.context, token.strip())
            if cookie := request.cookies.get(sessions.COOKIE):
                is_use = request.url.path != sessions.CHECK_PATH or "attended" in request.query_params
                return Credentials(session=await self.threads.run(sessions.resume, self.context, cookie, is_use))
        except Unavailable as error:
            log.warning("A caller could not be signed in. %s", error)
            raise HTTPException(503, "Signing in is not possible just now.", {"Retry-After": "5"}) from None
        return Credentials()
