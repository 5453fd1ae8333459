"""For administrators: intake, sources and review."""

from fastapi import APIRouter, Response

from schemas.api.admin import Assignment, Dismissal, Link, OfStudy
from schemas.messages import Message
from search_api.web.charts import Column, chart
from search_api.web.page import ThePage
from services.admin import review
from services.admin.status import archive_status, recent_activity, sources

router = APIRouter(prefix="/admin")

_DECIDED = Message("Done. Searches will follow in a moment.")


@router.get("")
def intake(page: ThePage) -> Response:
    activity = recent_activity(page.context, page.caller)
    hours = [(f"{hour.start.astimezone():%H:00}", hour) for hour in activity.hours]
    return page.render(
        "admin/intake.html",
        counts=archive_status(page.context, page.caller),
        arrivals=chart([Column(label, (max(hour.received - hour.refused, 0), hour.refused)) for label, hour in hours]),
        freshness=chart([Column(label, (hour.mean_seconds_to_searchable or 0,)) for label, hour in hours]),
        nights=activity.nights,
    )


@router.get("/sources")
def source_list(page: ThePage) -> Response:
    return page.render("admin/sources.html", sources=sources(page.context, page.caller))


@router.post("/review/link")
def link(page: ThePage) -> Response:
    request = page.read(Link)
    review.link(page.context, page.caller, request.study_id, request.other_study_id, request.other_patient)
    return page.back(page.gettext(_DECIDED))


@router.post("/review/unlink")
def unlink(page: ThePage) -> Response:
    review.unlink(page.context, page.caller, page.read(OfStudy).study_id)
    return page.back(page.gettext(_DECIDED))


@router.post("/review/withdraw")
def withdraw(page: ThePage) -> Response:
    """Its own page is about to go, so this ends on the list."""
    review.withdraw(page.context, page.caller, page.read(OfStudy).study_id)
    return page.redirect("/admin/review", page.gettext(_DECIDED))


@router.post("/review/assign")
def assign(page: ThePage) -> Response:
    request = page.read(Assignment)
    review.assign(page.context, page.caller, request.study_id, request.department, request.new_department)
    return page.back(page.gettext(_DECIDED))


@router.post("/review/dismiss")
def dismiss(page: ThePage) -> Response:
    request = page.read(Dismissal)
    review.dismiss(page.context, page.caller, request.subject, request.other_study_id)
    return page.back(page.gettext("Done."))
