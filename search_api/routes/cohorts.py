"""Samples by which to check a cohort. `POST /v1/search` counts and lists it."""

from fastapi import APIRouter

from schemas.api.samples import Mark, Sample, SampleRequest, SampleView
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services.research import samples

router = APIRouter(prefix="/v1", tags=["cohorts"], responses=problems(401, 404, 503))


@router.get("/samples", name="samples")
def list_samples(context: TheContext, caller: TheCaller) -> list[Sample]:
    """The caller's samples, the newest first."""
    return samples.listed(context, caller)


@router.post("/samples", status_code=201)
def draw_sample(request: SampleRequest, context: TheContext, caller: TheCaller) -> SampleView:
    """Draw studies from a cohort at random, to be marked right or wrong."""
    return samples.view(context, caller, samples.draw(context, caller, request))


@router.get("/samples/{sample_id}")
def sample(sample_id: str, context: TheContext, caller: TheCaller) -> SampleView:
    """A sample's studies and marks, and the cohort's precision so far."""
    return samples.view(context, caller, sample_id)


@router.put("/samples/{sample_id}/studies/{study_id}", status_code=204)
def mark_sampled(sample_id: str, study_id: str, request: Mark, context: TheContext, caller: TheCaller) -> None:
    """Say whether a sampled study belongs in its cohort."""
    samples.mark(context, caller, sample_id, study_id, request.right)


@router.delete("/samples/{sample_id}", status_code=204)
def delete_sample(sample_id: str, context: TheContext, caller: TheCaller) -> None:
    """Delete a sample and its marks."""
    samples.delete(context, caller, sample_id)
