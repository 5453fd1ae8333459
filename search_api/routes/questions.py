"""Questions to the site's language model. `filters.answers` takes its answers into searches, samples and exports."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from schemas.api.questions import AnsweredStudies, Questionnaire, QuestionnaireRequest, QuestionnaireView, Steering
from schemas.api.search import MAX_LIMIT
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from search_api.routes.research import FILE, Limit, TheFormat, download
from services.questions import questionnaires, results

router = APIRouter(prefix="/v1/questionnaires", tags=["questions"], responses=problems(401, 404, 503))


@router.get("", name="questionnaires")
def list_questionnaires(context: TheContext, caller: TheCaller) -> list[Questionnaire]:
    """The caller's questionnaires, the newest first. An admin gets everyone's."""
    return results.listed(context, caller)


@router.post("", status_code=201, responses=problems(409, 504))
def create_questionnaire(request: QuestionnaireRequest, context: TheContext, caller: TheCaller) -> QuestionnaireView:
    """Begin a trial of the questions on 20 reports. Without a language model, the answer is 409."""
    return results.view(context, caller, questionnaires.create(context, caller, request))


@router.get("/{questionnaire_id}")
def questionnaire(questionnaire_id: str, context: TheContext, caller: TheCaller) -> QuestionnaireView:
    """Its state, the counts of its answers, and the time that the rest will take."""
    return results.view(context, caller, questionnaire_id)


@router.post("/{questionnaire_id}/steer", responses=problems(409))
def steer(questionnaire_id: str, request: Steering, context: TheContext, caller: TheCaller) -> QuestionnaireView:
    """Start the whole after the trial, pause, resume, cancel, or ask again where there was no answer."""
    questionnaires.steer(context, caller, questionnaire_id, request.action)
    return results.view(context, caller, questionnaire_id)


@router.get("/{questionnaire_id}/answers")
def answers(
    questionnaire_id: str,
    context: TheContext,
    caller: TheCaller,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Limit = MAX_LIMIT,
) -> AnsweredStudies:
    """A page of the studies that are done, with the model's answers."""
    return results.answered(context, caller, questionnaire_id, offset, limit)


@router.get("/{questionnaire_id}/export", response_class=StreamingResponse, responses=FILE)
def export_answers(
    questionnaire_id: str, context: TheContext, caller: TheCaller, kind: TheFormat = "csv"
) -> StreamingResponse:
    """Every study of a questionnaire, with the model's answers."""
    return download(results.export(context, caller, questionnaire_id, kind), kind)


@router.delete("/{questionnaire_id}", status_code=204)
def delete_questionnaire(questionnaire_id: str, context: TheContext, caller: TheCaller) -> None:
    """Delete a questionnaire, and stop its work."""
    questionnaires.delete(context, caller, questionnaire_id)
