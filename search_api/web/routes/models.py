"""For administrators: models and index versions."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Response

from schemas.api.models import UNDER_WAY, ReembedRequest, TrainRequest
from search_api.web.page import ThePage
from services.models import overview, rollout, training

router = APIRouter(prefix="/admin")

Number = Annotated[int, Path(ge=0, lt=2**31)]


@router.get("/models")
def model_list(page: ThePage) -> Response:
    seen = overview.overview(page.context, page.caller)
    busy = any(each.stage in UNDER_WAY for each in seen.versions) or any(m.stage == "training" for m in seen.models)
    return page.render("admin/models.html", overview=seen, busy=busy)


@router.post("/models/train")
def train(page: ThePage) -> Response:
    request = page.read(TrainRequest)
    training.train(page.context, page.caller, request.name, request.recipe)
    return page.back(page.gettext("Started."))


@router.post("/models/remove")
def remove(page: ThePage) -> Response:
    training.remove(page.context, page.caller, page.read(TrainRequest).name)
    return page.back(page.gettext("Done."))


@router.post("/models/reembed")
def reembed(page: ThePage) -> Response:
    request = page.read(ReembedRequest)
    rollout.reembed(page.context, page.caller, request.name, request.force)
    return page.back(page.gettext("Started."))


@router.post("/models/rollback")
def roll_back(page: ThePage) -> Response:
    rollout.roll_back(page.context, page.caller)
    return page.back(page.gettext("Done."))


@router.post("/versions/{version_id}/{step}")
def change_version(version_id: Number, step: Literal["pause", "switch", "force", "drop"], page: ThePage) -> Response:
    if step in ("switch", "force"):
        rollout.switch(page.context, page.caller, version_id, force=step == "force")
    else:
        (rollout.pause if step == "pause" else rollout.drop)(page.context, page.caller, version_id)
    return page.back(page.gettext("Done."))
