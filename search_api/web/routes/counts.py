"""A cohort's trend and breakdowns. The conditions are a draft, as a search's are, or `all` for none."""

from typing import Annotated, Any, Literal, NamedTuple, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response

from schemas.api.counts import Breakdowns, By, Group
from schemas.api.search import Filters, SearchRequest
from schemas.errors import BadQuery
from search_api.routes.research import download
from search_api.web import charts, cohort_form, search_form
from search_api.web.page import Page, ThePage, validated
from search_api.web.routes import search
from search_api.web.search_form import SearchForm
from services.counts import service
from services.counts.groups import narrowed
from services.counts.table import as_csv
from services.search import drafts, typed_filters

router = APIRouter()

Step = Literal["month", "year"]
Measure = Literal["studies", "patients", "rate"]
_EVERYTHING = "all"
_BYS: tuple[By, ...] = get_args(By)
_FINDINGS = 10
_MOST_MONTHS = 36
"""A longer trend opens by year."""


class Row(NamedTuple):
    group: Group
    label: str
    value: float
    url: str


def _form(page: Page, draft: str) -> SearchForm:
    return SearchForm() if draft == _EVERYTHING else drafts.load(page.context, page.caller, SearchForm, draft)


def _as_conditions(page: Page, form: SearchForm) -> SearchForm:
    """A modality, age, sex or period in the box becomes a filter, and the other words a finding to affirm."""
    if not form.text.strip():
        return form
    request, _ = typed_filters.applied(page.context, page.caller, form.request())
    words = " ".join((request.text or "").split()).strip(" ,;，；、")
    form = search_form.of_request(SearchRequest(filters=request.filters))
    present = {"present": [*form.findings.get("present", ()), words]} if words else {}
    return form.model_copy(update={"findings": form.findings | present})


def _rows(page: Page, draft: str, answer: Breakdowns, by: By, measure: Measure) -> list[Row]:
    def row(group: Group) -> Row:
        key = group.key or ""
        entry = page.context.language.lexicon.entries[key] if by == "finding" else None
        label = entry.label_zh if entry and entry.label_zh and page.locale == "zh" else key
        value = group.studies / (group.of or 1) if measure == "rate" else getattr(group, measure)
        return Row(group, label, value, f"/counts/{draft}/open?{urlencode({'by': by, 'key': key})}" * (value > 0))

    return [row(group) for group in answer.groups[by]]


def _trend(rows: list[Row], measure: Measure) -> charts.Chart:
    dated = [row for row in rows if row.label]
    if measure == "rate":
        return charts.rate_chart([charts.Rate(r.label, r.group.studies, r.group.of, r.url) for r in dated])
    return charts.chart([charts.Column(r.label, [r.value], r.url) for r in dated])


def _counted(page: Page, draft: str, filters: Filters, step: Step | None, measure: Measure) -> dict[str, Any]:
    answer = service.breakdowns(page.context, page.caller, filters, _BYS, _FINDINGS)
    has_rate = filters.findings.has_phrases
    measure = "studies" if measure == "rate" and not has_rate else measure
    step = step or ("month" if sum(bool(each.key) for each in answer.groups["month"]) <= _MOST_MONTHS else "year")
    rows = {by: _rows(page, draft, answer, by, measure) for by in _BYS}
    return {
        "answer": answer,
        "understood": cohort_form.understood(page, answer.understood),
        "has_rate": has_rate,
        "step": step,
        "measure": measure,
        "rows": rows,
        "trend": _trend(rows[step], measure),
    }


@router.get("/counts")
def start(page: ThePage, step: Step | None = None, measure: Measure = "studies") -> Response:
    return counts(_EVERYTHING, page, step, measure)


@router.post("/counts")
def submit(page: ThePage) -> Response:
    form = search_form.submitted(page)
    if form.like or form.upload or any(getattr(each, "filename", "") for each in page.form.getlist("file")):
        raise BadQuery("file", "Studies that are like an image or a study cannot be counted. Name a finding instead.")
    form = _as_conditions(page, form).without("text", "one_per_patient")
    return page.redirect(f"/counts/{drafts.save(page.context, page.caller, form)}" if form.filters else "/counts")


@router.get("/counts/{draft}")
def counts(draft: str, page: ThePage, step: Step | None = None, measure: Measure = "studies") -> Response:
    form = _form(page, draft)
    shown = search.form_values(page, form) | {"counted": draft, "view": "list"}
    try:
        found = _counted(page, draft, form.request().filters, step, measure)
    except BadQuery as error:
        return page.render("counts.html", 422, **shown, problem=str(error))
    return page.render("counts.html", **shown, **found, problem="")


@router.get("/counts/{draft}/open")
def open_group(draft: str, page: ThePage, by: By, key: Annotated[str, Query(max_length=200)] = "") -> Response:
    """A bar's studies, in the cohort builder. An empty key is for those that lack the fact."""
    filters = _form(page, draft).request().filters
    try:
        own = narrowed(filters, by, key or None).model_dump(warnings=False)
    except ValueError:
        raise BadQuery("key", "There is no such group.") from None
    form = search_form.of_request(validated(SearchRequest, {"filters": own}))
    return page.redirect(f"/cohorts/{drafts.save(page.context, page.caller, form)}#members")


@router.get("/counts/{draft}/export")
def export(draft: str, page: ThePage) -> Response:
    answer = service.breakdowns(page.context, page.caller, _form(page, draft).request().filters, _BYS)
    return download(as_csv(answer, answer.groups), "csv")
