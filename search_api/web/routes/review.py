"""For administrators: the review lists, and decisions on them."""

from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from schemas.api.admin import Chosen, Retry
from search_api.web.page import Page, ThePage, validated
from services.admin import quarantine, review
from services.search.cards import study_cards

router = APIRouter(prefix="/admin/review")

_Number = Annotated[int, Field(ge=1, le=10**7)]
_PAGE = {"conflicts": 20, "doubted": 20, "quarantine": 50, "unpaired": 50}


class _Shown(BaseModel):
    """The page of each list, and the group of the quarantine that is open."""

    conflicts: _Number = 1
    doubted: _Number = 1
    quarantine: _Number = 1
    unpaired: _Number = 1
    group: str = ""


def _lists(page: Page, shown: _Shown) -> Response:
    windows = {name: review.Window((getattr(shown, name) - 1) * size, size) for name, size in _PAGE.items()}
    waiting = review.listed(page.context, page.caller, windows, shown.group)
    group = next((each for each in waiting.groups if each.id == shown.group), None)
    totals = waiting.totals.model_dump() | ({"quarantine": group.count} if group else {})
    pages = {name: max(-(-totals[name] // size), 1) for name, size in _PAGE.items()}
    # A decision can empty the page or the group that it was made on.
    kept = {name: min(getattr(shown, name), last) for name, last in pages.items()}
    if (within := _Shown(**kept, group=group.id if group else "")) != shown:
        return _lists(page, within)
    named = [study_id for conflict in waiting.conflicts for study_id in (conflict.study_id, conflict.other_study_id)]
    named += [doubt.study_id for doubt in waiting.doubted]
    return page.render(
        "admin/review.html",
        waiting=waiting,
        cards={card.hit.study_id: card for card in study_cards(page.context, page.caller, named)},
        shown=shown.model_dump(exclude_defaults=True),
        last_pages=pages,
        group=group,
    )


@router.get("")
def review_lists(page: ThePage, shown: Annotated[_Shown, Query()]) -> Response:
    return _lists(page, shown)


def _chosen(page: Page) -> Chosen:
    """A button for a whole group or for one entry disregards the ticks."""
    if whole := page.field("whole"):
        return validated(Chosen, dict(parse_qsl(whole)))
    return validated(Chosen, {"subjects": page.fields("only") or page.fields("subject")})


@router.post("/retry")
def retry(page: ThePage) -> Response:
    retried = quarantine.outcome(page.context, page.caller, quarantine.retry(page.context, page.caller, _chosen(page)))
    return page.notice(" ".join(map(page.gettext, retried.sentences)), failed=bool(retried.refused))


@router.post("/quarantine/dismiss")
def dismiss(page: ThePage) -> Response:
    count = quarantine.dismiss(page.context, page.caller, _chosen(page))
    return page.notice(page.gettext("Dismissed: {count:,}.", count=count))


@router.post("/origin")
def origin(page: ThePage) -> Response:
    return page.notice(quarantine.origin(page.context, page.caller, page.read(Retry).subject))


@router.post("/leave")
def leave_unpaired(page: ThePage) -> Response:
    review.leave_unpaired(page.context, page.caller, page.fields("only") or page.fields("subject"))
    return page.back(page.gettext("Done."))
