"""What can be done with a search: export it, save it, and say whether a hit is right."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from schemas import messages
from schemas.api.models import GoldOffer
from schemas.api.notices import Notice
from schemas.api.research import SearchToSave
from schemas.api.search import MAX_LIMIT
from schemas.errors import BadQuery
from search_api.routes.research import TheFormat, download
from search_api.web import search_form
from search_api.web.page import ThePage
from search_api.web.routes.search import pictures_of, to_results
from services import gold_queries
from services.research import collections, saved_searches
from services.research.export import of_search
from services.search import drafts, typed_filters
from services.search.cards import study_cards
from services.search.service import is_ranked

router = APIRouter()


class _Shown(BaseModel):
    study_ids: list[str]
    more: int
    notices: list[tuple[str, str]] = []
    """Each has its code, and its text as `messages.dumps` writes it."""


@router.get("/search/{draft}/export")
def export(draft: str, page: ThePage, kind: TheFormat = "csv") -> Response:
    """A whole cohort, or the best hits of a ranking."""
    form = drafts.load(page.context, page.caller, search_form.SearchForm, draft)
    request, pictures = form.request(), pictures_of(page, form)
    if is_ranked(typed_filters.applied(page.context, page.caller, request)[0], pictures):
        request = request.model_copy(update={"limit": MAX_LIMIT})
    return download(of_search(page.context, page.caller, request, kind, pictures), kind)


@router.post("/search/{draft}/mark")
def mark(draft: str, page: ThePage) -> Response:
    verdict, _, study_id = page.field("mark").partition(" ")
    text = drafts.load(page.context, page.caller, search_form.SearchForm, draft).text
    offer = page.read(GoldOffer, text=text, study_id=study_id, right=verdict == "right")
    gold_queries.offer(page.context, page.caller, offer.text, offer.study_id, offer.right)
    return page.notice(page.gettext("Thank you. That is offered to the gold queries."))


@router.post("/search/{draft}/save")
def save(draft: str, page: ThePage) -> Response:
    form = drafts.load(page.context, page.caller, search_form.SearchForm, draft)
    if form.upload:
        raise BadQuery("file", "A search by an uploaded image cannot be saved, since the image is not kept.")
    saved_searches.save(page.context, page.caller, page.read(SearchToSave, search=form.request()))
    return page.notice(page.gettext("Saved. Collections will show what is new in it."))


@router.get("/saved/{search_id}/unseen")
def unseen(search_id: str, page: ThePage) -> Response:
    count = len(saved_searches.unseen(page.context, page.caller, search_id))
    return page.notice(page.gettext("{n:,} new", n=count) if count else "")


@router.post("/saved/{search_id}/look")
def open_saved(search_id: str, page: ThePage) -> Response:
    """What is new is kept like a search, so that it is still there on coming back from a study."""
    saved = saved_searches.get(page.context, page.caller, search_id)
    news = saved_searches.look(page.context, page.caller, search_id)
    if not news.hits:
        return to_results(page, search_form.of_request(saved.search))
    notices = [(notice.code, messages.dumps(notice.text)) for notice in news.notices]
    shown = _Shown(study_ids=[hit.study_id for hit in news.hits], more=news.more, notices=notices)
    return page.redirect(f"/saved/{search_id}/news/{drafts.save(page.context, page.caller, shown)}")


@router.get("/saved/{search_id}/news/{draft}")
def news(search_id: str, draft: str, page: ThePage) -> Response:
    saved = saved_searches.get(page.context, page.caller, search_id)
    shown = drafts.load(page.context, page.caller, _Shown, draft)
    found = study_cards(page.context, page.caller, shown.study_ids)
    names = collections.names(page.context, page.caller)
    notices = [Notice(code=code, text=messages.loads(text)) for code, text in shown.notices]
    return page.render("news.html", saved=saved, cards=found, more=shown.more, notices=notices, collections=names)


@router.post("/saved/{search_id}/delete")
def delete_saved(search_id: str, page: ThePage) -> Response:
    saved_searches.delete(page.context, page.caller, search_id)
    return page.redirect("/collections", page.gettext("Deleted."))
