"""Exports, collections and saved searches."""

from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from schemas.api import research
from schemas.api.search import MAX_LIMIT
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services.research import collections, notes, saved_searches, teaching
from services.research.export import Download, of_collection, of_search

router = APIRouter(prefix="/v1", tags=["research"], responses=problems(401, 404, 503))

_MEDIA = {"csv": "text/csv", "zip": "application/zip"}
FILE: dict[int | str, dict[str, Any]] = {200: {"content": {media: {} for media in _MEDIA.values()}}}
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Tag = Annotated[str | None, Query(description="Only those with this tag, in any case of letters.")]
TheFormat = Annotated[research.Format, Query(alias="format", description="`zip` holds the key images and a manifest.")]


def download(file: Download, kind: research.Format) -> StreamingResponse:
    """The codes of the notices go into the file's name too, since a file without rows has no other place for them."""
    codes = list(dict.fromkeys(notice.code for notice in file.notices))
    name = "-".join(["radkin", str(date.today()), *codes])
    headers = {"Content-Disposition": f'attachment; filename="{name}.{kind}"', "Radkin-Notices": ", ".join(codes)}
    return StreamingResponse(file.content, headers=headers, media_type=_MEDIA[kind])


@router.post("/export", response_class=StreamingResponse, responses=FILE | problems(504))
def export(
    request: research.ExportRequest, context: TheContext, caller: TheCaller, kind: TheFormat = "csv"
) -> StreamingResponse:
    """The hits of a search, or a whole cohort, one row for each study."""
    return download(of_search(context, caller, request, kind), kind)


@router.get("/collections", name="collections")
def list_collections(context: TheContext, caller: TheCaller, tag: Tag = None) -> list[research.Collection]:
    """The caller's own collections, and those shared with the caller's departments."""
    return collections.listed(context, caller, tag)


@router.post("/collections", status_code=201)
def create_collection(request: research.Description, context: TheContext, caller: TheCaller) -> research.CollectionView:
    """Start an empty collection."""
    return collections.view(context, caller, collections.create(context, caller, request), 0, 0)


@router.get("/collections/{collection_id}")
def collection(
    collection_id: str,
    context: TheContext,
    caller: TheCaller,
    offset: Offset = 0,
    limit: Limit = MAX_LIMIT,
    tag: Tag = None,
) -> research.CollectionView:
    """A collection, with a page of its studies and their notes."""
    return collections.view(context, caller, collection_id, offset, limit, tag)


@router.get("/collections/{collection_id}/cases")
def cases(
    collection_id: str, context: TheContext, caller: TheCaller, offset: Offset = 0, limit: Limit = MAX_LIMIT
) -> research.Lesson:
    """A page of a collection's studies for teaching: history and images, without reports, notes or their tags."""
    return teaching.lesson(context, caller, collection_id, offset, limit)


@router.put("/collections/{collection_id}", status_code=204, responses=problems(409))
def describe_collection(
    collection_id: str, request: research.Redescription, context: TheContext, caller: TheCaller
) -> None:
    """Rename a collection, or change its tags or whom it is shared with. What is left out stays."""
    collections.describe(context, caller, collection_id, request)


@router.delete("/collections/{collection_id}", status_code=204)
def delete_collection(collection_id: str, context: TheContext, caller: TheCaller) -> None:
    """Delete a collection and its notes. The studies stay."""
    collections.delete(context, caller, collection_id)


@router.post("/collections/{collection_id}/studies", status_code=204)
def collect(
    collection_id: str, request: research.Additions, context: TheContext, caller: TheCaller, response: Response
) -> None:
    """Add studies to the end of a collection. The headers `Radkin-Added` and `Radkin-Already-There` count them."""
    added, present = collections.add(context, caller, collection_id, request.study_ids)
    response.headers.update({"Radkin-Added": str(added), "Radkin-Already-There": str(present)})


@router.put("/collections/{collection_id}/order", status_code=204)
def order_collection(collection_id: str, request: research.Additions, context: TheContext, caller: TheCaller) -> None:
    """Put these studies first, in this order. The others follow in theirs."""
    collections.put_first(context, caller, collection_id, request.study_ids)


@router.put("/collections/{collection_id}/studies/{study_id}", status_code=204, responses=problems(409))
def annotate(collection_id: str, study_id: str, request: research.Note, context: TheContext, caller: TheCaller) -> None:
    """Write the note and the tags on a study in a collection."""
    notes.write(context, caller, collection_id, study_id, request)


@router.delete("/collections/{collection_id}/studies/{study_id}", status_code=204, responses=problems(409))
def uncollect(
    collection_id: str, study_id: str, context: TheContext, caller: TheCaller, version: str | None = None
) -> None:
    """Take a study out of a collection. With its note's `version`, it stays if the note has changed."""
    collections.remove(context, caller, collection_id, study_id, version)


@router.get("/collections/{collection_id}/export", response_class=StreamingResponse, responses=FILE)
def export_collection(
    collection_id: str, context: TheContext, caller: TheCaller, kind: TheFormat = "csv"
) -> StreamingResponse:
    """A collection's studies, with their notes."""
    return download(of_collection(context, caller, collection_id, kind), kind)


@router.get("/saved-searches", name="saved_searches")
def list_saved_searches(context: TheContext, caller: TheCaller) -> list[research.SavedSearch]:
    """The caller's saved searches."""
    return saved_searches.listed(context, caller)


@router.post("/saved-searches", status_code=201, responses=problems(504))
def save_search(request: research.SearchToSave, context: TheContext, caller: TheCaller) -> research.SavedSearch:
    """Save a search. What it finds now counts as seen."""
    return saved_searches.get(context, caller, saved_searches.save(context, caller, request))


@router.post("/saved-searches/{search_id}/look", responses=problems(504))
def look(search_id: str, context: TheContext, caller: TheCaller) -> research.News:
    """What a saved search finds that is new since the last look."""
    return saved_searches.look(context, caller, search_id)


@router.delete("/saved-searches/{search_id}", status_code=204)
def delete_saved_search(search_id: str, context: TheContext, caller: TheCaller) -> None:
    """Delete a saved search."""
    saved_searches.delete(context, caller, search_id)
