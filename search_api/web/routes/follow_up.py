"""The worklist of recommended follow-ups."""

from urllib.parse import urlencode

from fastapi import APIRouter, Response

from schemas.api.worklists import WorklistQuery
from schemas.periods import months_until
from search_api.web.charts import Rate, rate_chart
from search_api.web.page import ThePage, validated
from search_api.web.routes.search import PAGE, PageNumber
from services.access.authorization import departments_of
from services.worklists import follow_up

router = APIRouter(prefix="/follow-up")

CHARTED_MONTHS = 24


def address(path: str, **query: object) -> str:
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}"


@router.get("")
def worklist(page: ThePage, show: str = "", department: str = "", month: str = "", number: PageNumber = 1) -> Response:
    given = {"show": show, "department": department, "month": month, "offset": (number - 1) * PAGE, "limit": PAGE}
    query = validated(WorklistQuery, {name: value for name, value in given.items() if value})
    summary = follow_up.summary(page.context, page.caller, query.department)
    shares = {each.month: (each.done, each.of) for each in summary.completion if each.of}
    rates = [
        Rate(each, *shares.get(each, (0, 0)), address("/follow-up", show="all", department=department, month=each))
        for each in months_until(shares, CHARTED_MONTHS)
    ]
    return page.render(
        "follow_up.html",
        query=query,
        number=number,
        worklist=follow_up.worklist(page.context, page.caller, query),
        summary=summary,
        chart=rate_chart(rates),
        departments=departments_of(page.context, page.caller),
        address=address,
    )


@router.post("/{entry_id}/close")
def close(entry_id: str, page: ThePage) -> Response:
    follow_up.close(page.context, page.caller, entry_id, page.field("reason"))
    return page.back(page.gettext("Closed."))


@router.post("/{entry_id}/reopen")
def reopen(entry_id: str, page: ThePage) -> Response:
    follow_up.reopen(page.context, page.caller, entry_id)
    return page.back(page.gettext("Opened again."))
