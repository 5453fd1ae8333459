"""The list of doubts about reports."""

from fastapi import APIRouter, Response

from schemas.api.worklists import FlagQuery, QualitySummary
from schemas.periods import months_until
from search_api.web.charts import Chart, Column, Rate, chart, rate_chart
from search_api.web.page import ThePage, validated
from search_api.web.routes.follow_up import CHARTED_MONTHS, address
from search_api.web.routes.search import PAGE, PageNumber
from services.access.authorization import departments_of
from services.worklists import quality

router = APIRouter(prefix="/quality")


def _chart(summary: QualitySummary, query: FlagQuery) -> Chart:
    """The rate of one kind, or the number of each."""
    rows, kind = {each.month: each for each in summary.months}, query.kind
    months = months_until(rows, CHARTED_MONTHS)
    urls = {month: address("/quality", kind=kind, department=query.department, month=month) for month in months}
    if kind:
        shares = {month: (row.flagged[kind], row.reports) for month, row in rows.items()}
        return rate_chart([Rate(month, *shares.get(month, (0, 0)), urls[month]) for month in months])
    counts = {month: [row.flagged[each] for each in quality.KINDS] for month, row in rows.items()}
    return chart([Column(month, counts.get(month, [0] * len(quality.KINDS)), urls[month]) for month in months])


@router.get("")
def flags(
    page: ThePage,
    kind: str = "",
    department: str = "",
    month: str = "",
    dismissed: bool = False,
    number: PageNumber = 1,
) -> Response:
    given = {"kind": kind, "department": department, "month": month, "dismissed": dismissed}
    paging = {"offset": (number - 1) * PAGE, "limit": PAGE}
    query = validated(FlagQuery, {name: value for name, value in given.items() if value} | paging)
    summary = quality.summary(page.context, page.caller, query.department)
    return page.render(
        "quality.html",
        query=query,
        number=number,
        found=quality.flags(page.context, page.caller, query),
        summary=summary,
        chart=_chart(summary, query),
        departments=departments_of(page.context, page.caller),
        address=address,
    )


@router.post("/{flag_id}/dismiss")
def dismiss(flag_id: str, page: ThePage) -> Response:
    quality.dismiss(page.context, page.caller, flag_id, page.field("reason"))
    return page.back(page.gettext("Dismissed."))


@router.post("/{flag_id}/reopen")
def reopen(flag_id: str, page: ThePage) -> Response:
    quality.reopen(page.context, page.caller, flag_id)
    return page.back(page.gettext("Opened again."))
