"""A study, two side by side, and the ways between a pseudonym and the hospital's own ids."""

import gzip
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response

from schemas.api.access import FindRequest, ReasonedRequest
from schemas.api.search import MAX_LIMIT, Filters, SearchRequest
from schemas.errors import BadQuery, NotFound
from search_api.web.page import ThePage
from search_api.web.routes.search import to_results
from search_api.web.search_form import SearchForm
from services import lesion_timeline, pictures, studies
from services.admin import reidentification
from services.marked_study import marked_study
from services.research import collections
from services.search import service
from services.search.cards import study_cards

router = APIRouter()


@router.get("/studies/{study_id}")
def study(study_id: str, page: ThePage, image: int | None = None) -> Response:
    context, caller = page.context, page.caller
    opened = marked_study(context, caller, page.locale, study_id, image)
    theirs = SearchRequest(filters=Filters(patient_id=opened.study.patient_id), limit=MAX_LIMIT)
    return page.render(
        "study.html",
        opened=opened,
        timeline=service.search(context, caller, theirs).hits,
        lesions=lesion_timeline.of_patient(context, caller, opened.study.patient_id),
        revisions=studies.revisions(context, caller, opened.study.study_id, fewest=2),
        collections=collections.names(context, caller),
    )


@router.get("/compare")
def compare(page: ThePage, study: Annotated[list[str], Query(default_factory=list)]) -> Response:
    if len(study) != 2:
        raise BadQuery("study", "Choose two studies to compare.")
    return page.render(
        "compare.html", pair=[marked_study(page.context, page.caller, page.locale, one) for one in study]
    )


@router.post("/compare")
def compare_chosen(page: ThePage) -> Response:
    chosen = page.fields("study")
    if len(chosen) != 2:
        raise BadQuery("study", "Choose two studies to compare.")
    return page.redirect(f"/compare?{urlencode({'study': chosen}, doseq=True)}")


@router.get("/studies/{study_id}/images/{image_id}/depth")
def depth(study_id: str, image_id: str, page: ThePage) -> Response:
    how, levels = pictures.full_depth(studies.frame(page.context, page.caller, study_id, image_id))
    headers = {"X-Depth": how.model_dump_json(), "Content-Encoding": "gzip"}
    return Response(gzip.compress(levels, 1), headers=headers, media_type="application/octet-stream")


@router.post("/studies/{study_id}/reidentify")
def reidentify(study_id: str, page: ThePage) -> Response:
    identity = reidentification.study(page.context, page.caller, study_id, page.read(ReasonedRequest).reason)
    link = (page.gettext("Open in PACS"), identity.viewer_url) if identity.viewer_url else None
    return page.notice(page.gettext("Accession number: {number}", number=", ".join(identity.accessions) or "—"), link)


@router.get("/find")
def find_form(page: ThePage) -> Response:
    """A link from the PACS has the real id after `#`, which no server or proxy is sent."""
    return page.render("find.html")


@router.post("/find")
def find(page: ThePage) -> Response:
    request = page.read(FindRequest)
    found = reidentification.find(page.context, page.caller, request.real_id, request.reason)
    if not found.study_ids:
        raise NotFound("No study in your departments has that patient id or accession number.")
    if len(found.study_ids) == 1:
        return page.redirect(f"/studies/{found.study_ids[0]}")
    if len(found.patient_ids) == 1:
        return to_results(page, SearchForm(patient_id=found.patient_ids[0]))
    return page.redirect(f"/found?{urlencode({'study': found.study_ids[:MAX_LIMIT]}, doseq=True)}")


@router.get("/found")
def several(page: ThePage, study: Annotated[list[str], Query(max_length=MAX_LIMIT)]) -> Response:
    found = study_cards(page.context, page.caller, [each for each in study if each.isprintable()])
    if not found:
        raise NotFound("There is no such study.")
    return page.render("found.html", cards=found)
