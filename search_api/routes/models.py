"""Models, index versions and gold queries. The long jobs answer at once, and `GET /v1/models` follows them."""

from typing import Annotated

from fastapi import APIRouter, Body, Path

from schemas.api import models
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services import gold_queries
from services.models import overview, rollout, training

router = APIRouter(prefix="/v1", tags=["models"], responses=problems(401, 403, 404, 503))

Number = Annotated[int, Path(ge=1, lt=2**31)]


# A route's name makes its OpenAPI operationId and summary.
@router.get("/models", name="overview")
def list_models(context: TheContext, caller: TheCaller) -> models.Overview:
    """The presets, the trained models and the index versions, with progress and the gate's verdicts."""
    return overview.overview(context, caller)


@router.post("/models", status_code=202)
def train(request: models.TrainRequest, context: TheContext, caller: TheCaller) -> None:
    """Train a model on the archive's pairs. The live index is not touched."""
    training.train(context, caller, request.name, request.recipe)


@router.delete("/models/{name}", status_code=204)
def remove(name: str, context: TheContext, caller: TheCaller) -> None:
    """Delete a trained model, or cancel its training."""
    training.remove(context, caller, name)


@router.post("/versions", status_code=202)
def reembed(request: models.ReembedRequest, context: TheContext, caller: TheCaller) -> models.VersionView:
    """Build an index version beside the live one. It goes live when it has passed the gate."""
    return rollout.reembed(context, caller, request.name, request.force)


@router.post("/versions/rollback", status_code=202)
def roll_back(context: TheContext, caller: TheCaller) -> models.VersionView:
    """Return to the version that the live one replaced."""
    return rollout.roll_back(context, caller)


@router.post("/versions/{number}/switch", status_code=202)
def switch(number: Number, context: TheContext, caller: TheCaller, force: bool = False) -> models.VersionView:
    """Make a kept version live, or resume a paused one."""
    return rollout.switch(context, caller, number, force)


@router.post("/versions/{number}/pause", status_code=204)
def pause(number: Number, context: TheContext, caller: TheCaller) -> None:
    """Stop building a version, and keep what it has."""
    rollout.pause(context, caller, number)


@router.delete("/versions/{number}", status_code=204)
def drop(number: Number, context: TheContext, caller: TheCaller) -> None:
    """Delete a version that is not live. One that is being built is cancelled."""
    rollout.drop(context, caller, number)


@router.get("/gate")
def gate_history(context: TheContext, caller: TheCaller) -> list[models.GateResult]:
    """Every verdict of the gate, newest first."""
    return overview.gate_history(context, caller)


@router.get("/gold", name="gold_queries")
def list_gold(context: TheContext, caller: TheCaller) -> list[models.GoldView]:
    """The gold queries, and those that readers have offered."""
    return gold_queries.listed(context, caller)


@router.post("/gold")
def add_gold(
    queries: Annotated[list[models.GoldQuery], Body(max_length=gold_queries.MAX_QUERIES)],
    context: TheContext,
    caller: TheCaller,
) -> list[int]:
    """Add gold queries, all or none, and get their ids."""
    return gold_queries.add(context, caller, queries)


@router.post("/gold/offers", status_code=204)
def offer_gold(offer: models.GoldOffer, context: TheContext, caller: TheCaller) -> None:
    """Mark a hit as right or wrong for a text. Any reader may; the gate uses it once an admin accepts it."""
    gold_queries.offer(context, caller, offer.text, offer.study_id, offer.right)


@router.post("/gold/reviewed", status_code=204)
def review_gold(context: TheContext, caller: TheCaller) -> None:
    """Record that the gold queries have been checked today."""
    gold_queries.mark_reviewed(context, caller)


@router.post("/gold/{number}/accept", status_code=204)
def accept_gold(number: Number, context: TheContext, caller: TheCaller, study: str | None = None) -> None:
    """Let the gate use what readers have offered for a query: about that `study`, or else about all."""
    gold_queries.accept(context, caller, number, study)


@router.post("/gold/{number}/reject", status_code=204)
def reject_gold(number: Number, context: TheContext, caller: TheCaller, study: str | None = None) -> None:
    """Drop what readers have offered for a query: about that `study`, or else about all. Accepted answers stay."""
    gold_queries.reject(context, caller, number, study)


@router.delete("/gold/{number}", status_code=204)
def remove_gold(number: Number, context: TheContext, caller: TheCaller) -> None:
    """Delete a gold query."""
    gold_queries.remove(context, caller, number)
