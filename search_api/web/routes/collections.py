"""Collections, their teaching mode, and the list of saved searches."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from schemas.api.research import Additions, Description, Move, Note, Redescription, distinct_tags
from schemas.errors import BadQuery, Outdated
from search_api.routes.research import TheFormat, download
from search_api.web.page import Page, ThePage
from search_api.web.rendering import is_scripted
from search_api.web.routes.search import PAGE, PageNumber, View
from search_api.web.search_form import split_list
from services.access.authorization import departments_of
from services.marked_study import marked_study
from services.research import collections, notes, saved_searches, teaching
from services.research.export import of_collection
from services.search.cards import cards

router = APIRouter(prefix="/collections")


def _described(page: Page) -> dict[str, Any]:
    """The form has all of these, so one that is empty was emptied."""
    return {
        "about": page.field("about"),
        "department": page.field("department") or None,
        "tags": split_list(page.field("tags")),
        "teaching": bool(page.field("teaching")),
    }


@router.get("")
def overview(page: ThePage, tag: str = "") -> Response:
    listed = collections.listed(page.context, page.caller, tag)
    return page.render(
        "collections.html",
        collections=listed,
        tag=tag,
        tags=sorted(distinct_tags([one for each in listed for one in each.tags]), key=str.casefold),
        saved=saved_searches.listed(page.context, page.caller),
        departments=departments_of(page.context, page.caller),
    )


@router.post("")
def create(page: ThePage) -> Response:
    description = page.read(Description, **_described(page))
    return page.redirect(f"/collections/{collections.create(page.context, page.caller, description)}")


@router.post("/add")
def add(page: ThePage) -> Response:
    """To a new collection if one is named, or else to the chosen one."""
    if not page.fields("study"):
        raise BadQuery("study", "Tick the studies to add first.")
    study_ids, chosen = page.read(Additions, study_ids=page.fields("study")).study_ids, page.field("collection")
    if page.field("name") or not chosen:
        chosen = collections.create(page.context, page.caller, page.read(Description))
    added, present = collections.add(page.context, page.caller, chosen, study_ids)
    said = {
        page.ngettext("{n} study added.", "{n} studies added.", added): added,
        page.ngettext(
            "{n} study was already in the collection.", "{n} studies were already in the collection.", present
        ): present,
    }
    return page.back(" ".join(sentence for sentence, count in said.items() if count))


@router.get("/{collection_id}")
def collection(
    collection_id: str, page: ThePage, number: PageNumber = 1, view: View = "list", tag: str = ""
) -> Response:
    """A teaching collection opens without its answers."""
    if collections.is_for_teaching(page.context, page.caller, collection_id):
        return cases(collection_id, page, number)
    return answers(collection_id, page, number, view, tag)


@router.get("/{collection_id}/answers")
def answers(collection_id: str, page: ThePage, number: PageNumber = 1, view: View = "list", tag: str = "") -> Response:
    opened = collections.view(page.context, page.caller, collection_id, (number - 1) * PAGE, PAGE, tag)
    return page.render(
        "collection.html",
        collection=opened,
        cards=cards(page.context, page.caller, [member.study for member in opened.members]),
        members={member.study.study_id: member for member in opened.members},
        departments=departments_of(page.context, page.caller),
        number=number,
        more=number * PAGE < opened.matching,
        view=view,
        tag=tag,
    )


@router.get("/{collection_id}/cases")
def cases(collection_id: str, page: ThePage, number: PageNumber = 1) -> Response:
    lesson = teaching.lesson(page.context, page.caller, collection_id, (number - 1) * PAGE, PAGE)
    return page.render("cases.html", lesson=lesson, number=number, more=number * PAGE < lesson.studies)


@router.get("/{collection_id}/cases/{study_id}")
def case(collection_id: str, study_id: str, page: ThePage, answer: bool = False) -> Response:
    """Without `answer`, the report and the note are not even read."""
    lesson, before, after = teaching.around(page.context, page.caller, collection_id, study_id)
    return page.render(
        "case.html",
        lesson=lesson,
        before=before,
        after=after,
        opened=marked_study(page.context, page.caller, page.locale, study_id) if answer else None,
        annotation=notes.read(page.context, page.caller, collection_id, study_id) if answer else None,
    )


@router.get("/{collection_id}/export")
def export(collection_id: str, page: ThePage, kind: TheFormat = "csv") -> Response:
    return download(of_collection(page.context, page.caller, collection_id, kind), kind)


@router.post("/{collection_id}")
def describe(collection_id: str, page: ThePage) -> Response:
    given = page.read(Redescription, **_described(page))
    collections.describe(page.context, page.caller, collection_id, given)
    if collection_id not in collections.names(page.context, page.caller):
        return page.redirect("/collections", page.gettext("Saved."))
    return page.back(page.gettext("Saved."))


@router.post("/{collection_id}/delete")
def delete(collection_id: str, page: ThePage) -> Response:
    collections.delete(page.context, page.caller, collection_id)
    return page.redirect("/collections", page.gettext("Deleted."))


@router.post("/{collection_id}/studies/{study_id}")
def annotate(collection_id: str, study_id: str, page: ThePage) -> Response:
    """A script is sent the note as it now stands, so the page need not be loaded again and other drafts stay."""
    given = page.read(Note, note=page.field("note"), tags=split_list(page.field("tags")))
    saved = True
    try:
        notes.write(page.context, page.caller, collection_id, study_id, given)
    except Outdated:
        if not is_scripted(page.request):
            raise
        saved = False
    if not is_scripted(page.request):
        return page.back()
    present = notes.read(page.context, page.caller, collection_id, study_id)
    html = bytes(page.render("annotation.html", annotation=present).body).decode()
    return JSONResponse({"saved": saved, "html": html, **present.model_dump(include={"note", "tags", "version"})})


@router.post("/{collection_id}/studies/{study_id}/move")
def move(collection_id: str, study_id: str, page: ThePage) -> Response:
    collections.move(page.context, page.caller, collection_id, study_id, position := page.read(Move).position)
    return page.back(page.gettext("Moved to position {n}.", n=position))


@router.post("/{collection_id}/studies/{study_id}/remove")
def remove(collection_id: str, study_id: str, page: ThePage) -> Response:
    collections.remove(page.context, page.caller, collection_id, study_id, page.field("version") or None)
    return page.back(page.gettext("Removed."))
