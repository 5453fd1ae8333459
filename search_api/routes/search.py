"""Searching, and opening what was found."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, File, Form, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.search import Revision, SearchRequest, SearchResponse, StudyView
from schemas.errors import TooSlow
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services import studies
from services.search import service

router = APIRouter(prefix="/v1", tags=["search"], responses=problems(401, 404, 503))


class Png(Response):
    media_type = "image/png"


class Dicom(Response):
    media_type = "application/dicom"


async def within_deadline(
    context: Context, caller: Caller, request: SearchRequest, files: Sequence[bytes]
) -> SearchResponse:
    seconds = context.settings.search_seconds
    try:
        return await asyncio.wait_for(asyncio.to_thread(service.search, context, caller, request, files), seconds)
    except TimeoutError:
        raise TooSlow(seconds) from None


@router.post("/search", responses=problems(504))
async def search(request: SearchRequest, context: TheContext, caller: TheCaller) -> SearchResponse:
    """Search by text or by a stored study, or list a cohort."""
    return await within_deadline(context, caller, request, ())


@router.post("/search/image", responses=problems(504))
async def search_by_image(
    file: Annotated[list[UploadFile], File(description="DICOM, NIfTI, PNG or JPEG. Repeat it for several slices.")],
    context: TheContext,
    caller: TheCaller,
    query: Annotated[str, Form(description="The JSON that `POST /v1/search` takes.")] = "{}",
) -> SearchResponse:
    """Search by image, with text and filters if wanted. The image is not kept."""
    try:
        request = SearchRequest.model_validate_json(query)
    except ValidationError as error:
        raise RequestValidationError([e | {"loc": ("body", "query", *e["loc"])} for e in error.errors()]) from None
    return await within_deadline(context, caller, request, [await each.read() for each in file])


@router.get("/studies/{study_id}")
def study(study_id: str, context: TheContext, caller: TheCaller) -> StudyView:
    """A study's report and key images. An id that was once given keeps working."""
    return studies.study(context, caller, study_id)


@router.get("/studies/{study_id}/revisions")
def report_revisions(study_id: str, context: TheContext, caller: TheCaller) -> list[Revision]:
    """The versions that the study's report has gone through, without withdrawn ones."""
    return studies.revisions(context, caller, study_id)


@router.get("/studies/{study_id}/images/{image_id}", response_class=Png)
def image(study_id: str, image_id: str, context: TheContext, caller: TheCaller) -> Png:
    """A key image at full size."""
    return Png(studies.image(context, caller, study_id, image_id))


@router.get("/studies/{study_id}/images/{image_id}/preview", response_class=Png)
def preview(study_id: str, image_id: str, context: TheContext, caller: TheCaller) -> Png:
    """A key image, small."""
    return Png(studies.image(context, caller, study_id, image_id, studies.PREVIEW_PIXELS))


@router.get("/studies/{study_id}/images/{image_id}/dicom", response_class=Dicom)
def dicom(study_id: str, image_id: str, context: TheContext, caller: TheCaller) -> Dicom:
    """A key image as a de-identified DICOM file, as an export holds it."""
    return Dicom(studies.dicom_file(context, caller, study_id, image_id))
