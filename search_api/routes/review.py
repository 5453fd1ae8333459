"""Review, for administrators. A decision takes effect when the workers have de-identified the studies again."""

from typing import Annotated

from fastapi import APIRouter, Query

from schemas.api.admin import Assignment, Chosen, Dismissal, Dismissed, Link, OfStudy, Retried, Retry, Review
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services.admin import quarantine, review

router = APIRouter(prefix="/v1/review", tags=["review"], responses=problems(401, 403, 404, 503))


@router.get("")
def waiting(
    context: TheContext,
    caller: TheCaller,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9, description="How many entries of each list to pass over.")] = 0,
    group: Annotated[str, Query(max_length=100, description="Lists only this group of the quarantine.")] = "",
) -> Review:
    """The quarantine, the conflicts of pairing and the long-unpaired studies, newest first, with reasons."""
    return review.waiting(context, caller, limit, offset, group)


@router.post("/quarantine/retry")
def retry_chosen(request: Chosen, context: TheContext, caller: TheCaller) -> Retried:
    """Try entries of the quarantine again, wait up to ten seconds, and tell what became of them."""
    return quarantine.outcome(context, caller, quarantine.retry(context, caller, request))


@router.post("/quarantine/dismiss")
def dismiss_chosen(request: Chosen, context: TheContext, caller: TheCaller) -> Dismissed:
    """Destroy Radkin's copies of entries of the quarantine."""
    return Dismissed(count=quarantine.dismiss(context, caller, request))


@router.post("/link", status_code=204)
def link(request: Link, context: TheContext, caller: TheCaller) -> None:
    """Put a report that stands alone on a study's images."""
    review.link(context, caller, request.study_id, request.other_study_id, request.other_patient)


@router.post("/unlink", status_code=204)
def unlink(request: OfStudy, context: TheContext, caller: TheCaller) -> None:
    """Part a study's reports from its images."""
    review.unlink(context, caller, request.study_id)


@router.post("/withdraw", status_code=204)
def withdraw(request: OfStudy, context: TheContext, caller: TheCaller) -> None:
    """Take a study out of search for good, and destroy its key images."""
    review.withdraw(context, caller, request.study_id)


@router.post("/assign", status_code=204)
def assign(request: Assignment, context: TheContext, caller: TheCaller) -> None:
    """Move a study to a department."""
    review.assign(context, caller, request.study_id, request.department, request.new_department)


@router.post("/retry", status_code=204)
def retry(request: Retry, context: TheContext, caller: TheCaller) -> None:
    """Ask for an entry of the quarantine to be tried again, without waiting for the outcome."""
    quarantine.retry(context, caller, Chosen(subjects=[request.subject]))


@router.post("/dismiss", status_code=204)
def dismiss(request: Dismissal, context: TheContext, caller: TheCaller) -> None:
    """Destroy a quarantined item, or accept a conflict or an unpaired study as it is."""
    review.dismiss(context, caller, request.subject, request.other_study_id)
