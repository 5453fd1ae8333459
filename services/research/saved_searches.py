"""Saved searches. A study is new if no earlier look found it, so an old study that arrives late is new too."""

from datetime import UTC, datetime

from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.research import MAX_EXPORT, News, SavedSearch, SearchToSave
from schemas.api.search import MAX_LIMIT, MAX_QUERY_CHARACTERS, SearchRequest
from schemas.errors import BadQuery, NotFound
from services.access.authorization import require_reader
from services.search import hits, service
from services.user_text import scrubbed
from stores.ledger.database import chunks
from stores.ledger.research import saved_searches

MAX_SAVED = 200


def _found(context: Context, caller: Caller, request: SearchRequest) -> list[str]:
    """A whole cohort, or the top of a ranking."""
    return list(
        service.listing(context, caller, request, MAX_LIMIT if service.is_ranked(request) else MAX_EXPORT).scores
    )


def listed(context: Context, caller: Caller) -> list[SavedSearch]:
    require_reader(caller)
    with context.ledger.read() as db:
        rows = saved_searches.of_owner(db, caller.account)
    return [
        SavedSearch(
            **dict(context.vault.unseal(SearchToSave, row.sealed)),
            id=row.id,
            looked_at=datetime.fromtimestamp(row.looked_at, UTC),
        )
        for row in rows
    ]


def get(context: Context, caller: Caller, search_id: str) -> SavedSearch:
    for search in listed(context, caller):
        if search.id == search_id:
            return search
    raise NotFound("There is no such saved search.")


def save(context: Context, caller: Caller, given: SearchToSave) -> str:
    if len(listed(context, caller)) >= MAX_SAVED:
        raise BadQuery("name", "You have {limit} saved searches. Delete one first.", limit=MAX_SAVED)
    text = given.search.text and scrubbed(context.settings, given.search.text, "search.text", MAX_QUERY_CHARACTERS)
    request = given.search.model_copy(update={"text": text, "offset": 0})
    found = _found(context, caller, request)
    with context.ledger.write() as db:
        sealed = context.vault.seal(SearchToSave(name=given.name, search=request))
        search_id = saved_searches.create(db, caller.account, request.like, sealed)
    for chunk in chunks(found, 5000):
        with context.ledger.write() as db:
            saved_searches.mark_seen(db, search_id, chunk)
    return search_id


def unseen(context: Context, caller: Caller, search_id: str) -> list[str]:
    found = _found(context, caller, get(context, caller, search_id).search)
    with context.ledger.read() as db:
        seen = saved_searches.seen(db, search_id)
    return [study_id for study_id in found if study_id not in seen]


def look(context: Context, caller: Caller, search_id: str) -> News:
    """The new studies, which count as seen from now on."""
    new = unseen(context, caller, search_id)
    shown = hits.summaries(context, caller, new[:MAX_LIMIT])
    with context.ledger.write() as db:
        saved_searches.mark_seen(db, search_id, [hit.study_id for hit in shown])
    return News(hits=shown, more=len(new[MAX_LIMIT:]))


def delete(context: Context, caller: Caller, search_id: str) -> None:
    search = get(context, caller, search_id)
    with context.ledger.write() as db:
        saved_searches.delete(db, search.id)
