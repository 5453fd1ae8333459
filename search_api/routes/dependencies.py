"""What every route is handed: the site, and the caller whose token came with the request."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ingest.site import Site
from schemas.access import Caller
from schemas.search import Problem
from stores.ledger import access

_bearer = HTTPBearer(auto_error=False, description="A token from `radkin token create`.")
_MEANINGS = {
    401: "No valid token.",
    403: "The token is not an admin's.",
    404: "No such study within the caller's departments.",
    413: "The request is too large.",
    503: "A store is down.",
    504: "The search ran out of time.",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's description in OpenAPI."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]


def _caller(site: TheSite, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Caller:
    if credentials:
        with site.ledger.read() as db:
            if caller := access.holder(db, credentials.credentials):
                return caller
    raise HTTPException(401, "Send a valid token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})


TheCaller = Annotated[Caller, Depends(_caller)]
