"""Writing questions for the language model, and following and reading its answers."""

from typing import Any

from fastapi import APIRouter, Response

from schemas.api.questions import MAX_QUESTION_CHARACTERS, TRIAL_SIZE, QuestionnaireRequest, Steering
from schemas.api.samples import SampleRequest
from schemas.api.search import MAX_QUESTIONS, AnswerFilter, Filters
from search_api.routes.research import TheFormat, download
from search_api.web.page import Page, ThePage
from search_api.web.routes import search
from search_api.web.search_form import SearchForm
from services.questions import questionnaires, results
from services.research import collections, samples, saved_searches
from services.search import drafts
from services.search.cards import cards

router = APIRouter(prefix="/questions")


@router.get("")
def listed(page: ThePage) -> Response:
    found = results.listed(page.context, page.caller)
    return page.render("questionnaires.html", questionnaires=found, is_on=bool(page.context.settings.llm_url))


@router.get("/new")
def write(page: ThePage, source: str = "") -> Response:
    """`source` is a kind and an id, as `collection:ID`. With the kind `anew`, a questionnaire is reworded."""
    kind, _, source_id = source.partition(":")
    return page.render(
        "questions_form.html",
        source=source,
        earlier=results.view(page.context, page.caller, source_id) if kind == "anew" else None,
        collections=collections.names(page.context, page.caller),
        saved=saved_searches.listed(page.context, page.caller),
        model=page.context.settings.llm_url and page.context.settings.llm_model,
        limits={"questions": MAX_QUESTIONS, "characters": MAX_QUESTION_CHARACTERS, "trial": TRIAL_SIZE},
    )


def _source(page: Page) -> dict[str, Any]:
    kind, _, source_id = page.field("source").partition(":")
    if kind == "cohort":
        return {"filters": drafts.load(page.context, page.caller, SearchForm, source_id).request().filters}
    if kind == "anew":
        earlier = results.view(page.context, page.caller, source_id)
        return {name: getattr(earlier, name) for name in ("filters", "collection_id", "saved_search_id")}
    return {"saved_search_id" if kind == "saved" else "collection_id": source_id or None}


def _question(page: Page, number: int) -> dict[str, Any]:
    kind, lines = page.field(f"kind{number}") or "yes_no", page.field(f"choices{number}").splitlines()
    choices = [each for each in lines if each.strip()] if kind == "choice" else []
    return {"text": page.field(f"question{number}"), "kind": kind, "choices": choices}


@router.post("")
def create(page: ThePage) -> Response:
    given = [each for number in range(1, MAX_QUESTIONS + 1) if (each := _question(page, number))["text"].strip()]
    request = page.read(QuestionnaireRequest, questions=given, **_source(page))
    return page.redirect(f"/questions/{questionnaires.create(page.context, page.caller, request)}")


@router.get("/{questionnaire_id}")
def questionnaire(questionnaire_id: str, page: ThePage, number: search.PageNumber = 1) -> Response:
    view = results.view(page.context, page.caller, questionnaire_id)
    # While it runs, the page is fetched every few seconds, and each showing of a study would be audited.
    shown = 0 if view.state in ("trial", "running") and "page" not in page.request.query_params else TRIAL_SIZE
    offset = (number - 1) * TRIAL_SIZE
    hits = results.answered(page.context, page.caller, view.id, offset, shown).hits if shown else []
    return page.render(
        "questionnaire.html",
        asked=view,
        cards=cards(page.context, page.caller, hits),
        number=number,
        more=bool(shown) and offset + shown < view.reports_done,
    )


@router.post("/{questionnaire_id}/steer")
def steer(questionnaire_id: str, page: ThePage) -> Response:
    questionnaires.steer(page.context, page.caller, questionnaire_id, page.read(Steering).action)
    return page.redirect(f"/questions/{questionnaire_id}")


def _condition(page: Page, questionnaire_id: str) -> AnswerFilter:
    return page.read(AnswerFilter, questionnaire=questionnaire_id, values=page.fields("values"))


@router.post("/{questionnaire_id}/cohort")
def open_cohort(questionnaire_id: str, page: ThePage) -> Response:
    form = SearchForm(answers=[_condition(page, questionnaire_id).model_dump(exclude_defaults=True)])
    return page.redirect(f"/cohorts/{drafts.save(page.context, page.caller, form)}")


@router.post("/{questionnaire_id}/sample")
def draw(questionnaire_id: str, page: ThePage) -> Response:
    request = page.read(SampleRequest, filters=Filters(answers=[_condition(page, questionnaire_id)]))
    return page.redirect(f"/samples/{samples.draw(page.context, page.caller, request)}")


@router.get("/{questionnaire_id}/export")
def export(questionnaire_id: str, page: ThePage, kind: TheFormat = "csv") -> Response:
    return download(results.export(page.context, page.caller, questionnaire_id, kind), kind)


@router.post("/{questionnaire_id}/delete")
def delete(questionnaire_id: str, page: ThePage) -> Response:
    questionnaires.delete(page.context, page.caller, questionnaire_id)
    return page.redirect("/questions", page.gettext("Deleted."))
