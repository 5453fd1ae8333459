"""The cohort builder, and the samples by which a reader checks a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from schemas.api.samples import SampleRequest
from schemas.api.search import Hit, Reason, SearchRequest
from schemas.errors import BadQuery
from search_api.web import cohort_form, search_form
from search_api.web.field_labels import told
from search_api.web.page import Page, ThePage
from search_api.web.routes import search
from search_api.web.search_form import SearchForm
from services.cohorts import criteria
from services.research import collections, samples
from services.search import drafts, service
from services.search.cards import Card, cards

router = APIRouter()

_SUGGESTIONS = 10
_LONGEST_PHRASE = 200


def _cards(page: Page, hits: Sequence[Hit]) -> list[Card]:
    """Without their own excerpts of the findings, since the reasons are shown in that place."""
    return [
        replace(card, excerpt=replace(card.excerpt, sentences=[], context=""))
        if card.excerpt and card.hit.reasons
        else card
        for card in cards(page.context, page.caller, hits)
    ]


def _marked(reason: Reason) -> list[tuple[str, str]]:
    start, end = reason.words or (reason.start, reason.start)
    first, last = max(start - reason.start, 0), max(end - reason.start, 0)
    text = reason.sentence
    return [
        piece for piece in ((text[:first], ""), (text[first:last], reason.assertion), (text[last:], "")) if piece[0]
    ]


def _counted(page: Page, form: SearchForm, offset: int, limit: int) -> dict[str, Any]:
    """The answer, or else what is wrong with the form. A form without conditions has neither."""
    if not form.filters:
        return {"answer": None, "problem": ""}
    try:
        request = form.without("text", "like", "upload").request()
        request = request.model_copy(update={"offset": offset, "limit": limit, "facets": limit > 0})
        answer = service.search(page.context, page.caller, request)
    except BadQuery as error:
        return {"answer": None, "problem": told(error)}
    understood = cohort_form.understood(page, answer.understood)
    return {"answer": answer, "problem": "", "understood": understood, "facets": answer.facets}


def _to_builder(page: Page, form: SearchForm, number: str = "") -> Response:
    if not form.filters:
        return page.redirect("/cohorts")
    draft = drafts.save(page.context, page.caller, form.without("text", "like", "upload"))
    return page.redirect(f"/cohorts/{draft}" + (f"?page={number}" if number.isdecimal() else ""))


@router.get("/cohorts")
def start(page: ThePage) -> Response:
    values = search.form_values(page, SearchForm()) | _counted(page, SearchForm(), 0, 0)
    return page.render("cohort.html", **values, view="list", samples=samples.listed(page.context, page.caller))


@router.post("/cohorts")
def submit(page: ThePage) -> Response:
    """With words or an image, the cohort narrows a ranked search."""
    form, files = search_form.submitted(page), page.form.getlist("file")
    is_ranked = form.is_ranked or any(getattr(each, "filename", "") for each in files)
    return search.submit(page) if is_ranked else _to_builder(page, form)


@router.post("/cohorts/open")
def open_builder(page: ThePage) -> Response:
    form = search_form.submitted(page)
    return _to_builder(page, form.without("one_per_patient") if form.is_ranked else form)


@router.post("/cohorts/count")
def count(page: ThePage) -> Response:
    form = search_form.submitted(page)
    return page.render("cohort_tally.html", form=form, **_counted(page, form, 0, 0))


@router.post("/cohorts/suggest")
def suggest(page: ThePage) -> Response:
    """A POST, so that what is typed is in no address."""
    typed = page.field("typed")
    found = page.context.language.suggest(typed, _SUGGESTIONS) if len(typed) <= _LONGEST_PHRASE else []
    return JSONResponse({"suggestions": [(each.text, each.label_en, each.label_zh) for each in found]})


@router.get("/cohorts/{draft}")
def members(draft: str, page: ThePage, number: search.PageNumber = 1) -> Response:
    form = drafts.load(page.context, page.caller, SearchForm, draft)
    counted = _counted(page, form, (number - 1) * search.PAGE, search.PAGE)
    answer = counted["answer"]
    return page.render(
        "cohort.html",
        422 if counted["problem"] else 200,
        **search.form_values(page, form) | counted,
        draft=draft,
        view="list",
        number=number,
        more=bool(answer) and number * search.PAGE < answer.total,
        cards=_cards(page, answer.hits if answer else []),
        marked=_marked,
        collections=collections.names(page.context, page.caller),
    )


@router.post("/cohorts/{draft}/exclude")
def exclude(draft: str, page: ThePage) -> Response:
    """Without a study, it puts back all that were excluded."""
    form, study_id = drafts.load(page.context, page.caller, SearchForm, draft), page.field("study_id")
    excluded = [*form.except_studies, study_id] if study_id else []
    return _to_builder(page, form.model_copy(update={"except_studies": excluded}), page.field("number"))


@router.post("/cohorts/{draft}/sample")
def draw(draft: str, page: ThePage) -> Response:
    filters = drafts.load(page.context, page.caller, SearchForm, draft).request().filters
    sample_id = samples.draw(page.context, page.caller, page.read(SampleRequest, filters=filters))
    return page.redirect(f"/samples/{sample_id}")


@router.get("/samples/{sample_id}")
def sample(sample_id: str, page: ThePage) -> Response:
    view = samples.view(page.context, page.caller, sample_id)
    return page.render(
        "sample.html",
        sample=view,
        marks={member.study.study_id: member.right for member in view.members},
        cards=_cards(page, [member.study for member in view.members]),
        marked=_marked,
        understood=cohort_form.understood(
            page, criteria.understood(criteria.all_criteria(page.context.language, view.filters))
        ),
    )


@router.post("/samples/{sample_id}/mark")
def mark(sample_id: str, page: ThePage) -> Response:
    verdict, _, study_id = page.field("mark").partition(" ")
    samples.mark(page.context, page.caller, sample_id, study_id, {"right": True, "wrong": False}.get(verdict))
    return page.notice("")


@router.post("/samples/{sample_id}/cohort")
def corrected(sample_id: str, page: ThePage) -> Response:
    filters = samples.view(page.context, page.caller, sample_id).corrected_filters
    return _to_builder(page, search_form.of_request(SearchRequest(filters=filters)))


@router.post("/samples/{sample_id}/delete")
def delete_sample(sample_id: str, page: ThePage) -> Response:
    samples.delete(page.context, page.caller, sample_id)
    return page.redirect("/cohorts", page.gettext("Deleted."))
