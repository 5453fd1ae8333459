"""For administrators: gold queries, and the answers that readers have offered."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from search_api.web.page import ThePage
from search_api.web.routes.models import Number
from services import gold_queries
from services.models import overview

router = APIRouter(prefix="/admin/gold")


class _Offer(BaseModel):
    study_id: str | None = None
    right: bool | None = None


@router.get("")
def gold_query_list(page: ThePage) -> Response:
    queries = gold_queries.listed(page.context, page.caller)
    accepted = [each for each in queries if each.accepted or len(each.offers) < len(each.expected + each.wrong)]
    gold = overview.overview(page.context, page.caller).gold
    return page.render("admin/gold.html", queries=queries, accepted=accepted, gold=gold)


@router.post("/reviewed")
def mark_reviewed(page: ThePage) -> Response:
    gold_queries.mark_reviewed(page.context, page.caller)
    return page.back(page.gettext("Done."))


@router.post("/{query_id}/{step}")
def decide(query_id: Number, step: Literal["accept", "reject", "remove"], page: ThePage) -> Response:
    offer = page.read(_Offer)
    if step == "accept":
        gold_queries.accept(page.context, page.caller, query_id, offer.study_id, offer.right)
    elif step == "reject":
        gold_queries.reject(page.context, page.caller, query_id, offer.study_id)
    else:
        gold_queries.remove(page.context, page.caller, query_id)
    return page.back(page.gettext("Done."))
