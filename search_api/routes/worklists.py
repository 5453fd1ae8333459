"""The worklists of follow-up and of report quality."""

from typing import Annotated

from fastapi import APIRouter, Query

from schemas.api.search import Text
from schemas.api.worklists import Closing, FlagQuery, Flags, FollowUpSummary, QualitySummary, Worklist, WorklistQuery
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services.worklists import follow_up, quality

router = APIRouter(prefix="/v1", tags=["worklists"], responses=problems(401, 503))


@router.get("/follow-ups")
def follow_ups(query: Annotated[WorklistQuery, Query()], context: TheContext, caller: TheCaller) -> Worklist:
    """Follow-ups that reports recommend: by default, those that are due or overdue."""
    return follow_up.worklist(context, caller, query)


@router.get("/follow-ups/summary")
def follow_up_summary(context: TheContext, caller: TheCaller, department: Text | None = None) -> FollowUpSummary:
    """How many follow-ups are in each list, and the share that was completed, by month."""
    return follow_up.summary(context, caller, department)


@router.post("/follow-ups/{entry_id}/close", status_code=204, responses=problems(404))
def close_follow_up(entry_id: str, request: Closing, context: TheContext, caller: TheCaller) -> None:
    """Take a follow-up off the worklist, with a reason."""
    follow_up.close(context, caller, entry_id, request.reason)


@router.post("/follow-ups/{entry_id}/reopen", status_code=204, responses=problems(404))
def reopen_follow_up(entry_id: str, context: TheContext, caller: TheCaller) -> None:
    """Undo the closing of a follow-up."""
    follow_up.reopen(context, caller, entry_id)


@router.get("/report-flags")
def report_flags(query: Annotated[FlagQuery, Query()], context: TheContext, caller: TheCaller) -> Flags:
    """Doubts about reports, with their sentences. They are prompts for a person, and some are mistaken."""
    return quality.flags(context, caller, query)


@router.get("/report-flags/summary")
def report_flag_summary(context: TheContext, caller: TheCaller, department: Text | None = None) -> QualitySummary:
    """How many flags there are of each kind, and how many reports of each month have one."""
    return quality.summary(context, caller, department)


@router.post("/report-flags/{flag_id}/dismiss", status_code=204, responses=problems(404))
def dismiss_flag(flag_id: str, context: TheContext, caller: TheCaller, request: Closing | None = None) -> None:
    """Take a flag off the list, with a reason if wanted."""
    quality.dismiss(context, caller, flag_id, request.reason if request else "")


@router.post("/report-flags/{flag_id}/reopen", status_code=204, responses=problems(404))
def reopen_flag(flag_id: str, context: TheContext, caller: TheCaller) -> None:
    """Undo the dismissal of a flag."""
    quality.reopen(context, caller, flag_id)
