"""Counts and trends."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from schemas.api.counts import Counts, CountsRequest
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from search_api.routes.research import download
from services.counts import service
from services.counts.table import as_csv

router = APIRouter(prefix="/v1", tags=["counts"], responses=problems(401, 503))


@router.post("/counts")
def counts(request: CountsRequest, context: TheContext, caller: TheCaller) -> Counts:
    """How many studies and patients meet the filters, in all and in each group."""
    return service.count(context, caller, request)


@router.post("/counts/export", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
def export_counts(request: CountsRequest, context: TheContext, caller: TheCaller) -> StreamingResponse:
    """The same counts as CSV, with each group's rate."""
    answer = service.count(context, caller, request)
    return download(as_csv(answer, {request.by: answer.groups} if request.by else {}), "csv")
