"""For administrators."""

from typing import Annotated

from fastapi import APIRouter, Query

from schemas.admin import LookupRequest, LookupResponse, Review, Status
from search_api import administration
from search_api.routes.dependencies import TheCaller, TheSite, problems

router = APIRouter(prefix="/v1", tags=["administration"], responses=problems(401, 403, 503))


@router.get("/status")
def status(site: TheSite, caller: TheCaller) -> Status:
    """How many studies are searchable, waiting and set aside."""
    return administration.status(site, caller)


@router.get("/review")
def review(site: TheSite, caller: TheCaller, limit: Annotated[int, Query(ge=1, le=10_000)] = 100) -> Review:
    """The quarantine and the conflicts of pairing, newest first, with their reasons."""
    return administration.waiting_for_review(site, caller, limit)


@router.post("/lookup", responses=problems(413))
def lookup(request: LookupRequest, site: TheSite, caller: TheCaller) -> LookupResponse:
    """Turn accession numbers into study ids."""
    return administration.lookup(site, caller, request.accessions)
