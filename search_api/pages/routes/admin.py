"""For administrators: intake, sources and review."""

from fastapi import APIRouter, Response

from schemas.admin import Assignment, Dismissal, Link, OfStudy, Retry
from search_api import administration, reading, reviewing
from search_api.pages.cards import cards
from search_api.pages.charts import chart
from search_api.pages.visit import ThePage
from search_api.sources import sources

router = APIRouter(prefix="/admin")

_DECIDED = "Done. Searches will follow in a moment."


@router.get("")
def intake(page: ThePage) -> Response:
    activity = administration.recent_activity(page.site, page.caller)
    hours = [(f"{hour.start.astimezone():%H:00}", hour) for hour in activity.hours]
    return page.render(
        "admin/intake.html",
        counts=administration.status(page.site, page.caller),
        arrivals=chart([(label, (max(hour.received - hour.refused, 0), hour.refused)) for label, hour in hours]),
        freshness=chart([(label, (hour.mean_seconds_to_searchable or 0,)) for label, hour in hours]),
        nights=activity.nights,
    )


@router.get("/sources")
def source_list(page: ThePage) -> Response:
    return page.render("admin/sources.html", sources=sources(page.site, page.caller))


@router.get("/review")
def review(page: ThePage) -> Response:
    waiting = reviewing.waiting(page.site, page.caller)
    named = [study_id for conflict in waiting.conflicts for study_id in (conflict.study_id, conflict.other_study_id)]
    named += [doubt.study_id for doubt in waiting.doubted]
    shown = {card.hit.study_id: card for card in cards(page, reading.summaries(page.site, page.caller, named))}
    counts = administration.status(page.site, page.caller)
    return page.render("admin/review.html", waiting=waiting, cards=shown, counts=counts)


@router.post("/review/link")
def link(page: ThePage) -> Response:
    request = page.read(Link)
    reviewing.link(page.site, page.caller, request.study_id, request.other_study_id, request.other_patient)
    return page.back(page.say(_DECIDED))


@router.post("/review/unlink")
def unlink(page: ThePage) -> Response:
    reviewing.unlink(page.site, page.caller, page.read(OfStudy).study_id)
    return page.back(page.say(_DECIDED))


@router.post("/review/withdraw")
def withdraw(page: ThePage) -> Response:
    """Its own page is about to go, so this ends on the list."""
    reviewing.withdraw(page.site, page.caller, page.read(OfStudy).study_id)
    return page.go("/admin/review", page.say(_DECIDED))


@router.post("/review/assign")
def assign(page: ThePage) -> Response:
    request = page.read(Assignment)
    reviewing.assign(page.site, page.caller, request.study_id, request.department)
    return page.back(page.say(_DECIDED))


@router.post("/review/dismiss")
def dismiss(page: ThePage) -> Response:
    request = page.read(Dismissal)
    reviewing.dismiss(page.site, page.caller, request.subject, request.other_study_id)
    return page.back(page.say("Done."))


@router.post("/review/retry")
def retry(page: ThePage) -> Response:
    reviewing.retry(page.site, page.caller, page.read(Retry).subject)
    return page.back(page.say(_DECIDED))


@router.post("/review/origin")
def origin(page: ThePage) -> Response:
    return page.tell(reviewing.origin(page.site, page.caller, page.read(Retry).subject))
