"""In a typed query, a modality, an age, a sex or a period is a filter: "embolism, CT, women over 60, last year"."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from ingest.dicom import codes
from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.notices import Notice
from schemas.api.search import Filters, SearchRequest, TypedFilter
from schemas.errors import BadQuery
from schemas.messages import Message
from services.access.authorization import scope
from services.search.typed_filters.clinical import true_filters
from services.search.typed_filters.reading import blanked, find, joined
from stores.ledger.archive import recorded

__all__ = ["Typed", "applied", "joined", "notices", "read"]


class Typed(NamedTuple):
    rest: str
    """The other words, each at its place in the text."""
    filters: list[TypedFilter]


def read(context: Context, caller: Caller, text: str) -> Typed:
    """A fact that none of the caller's studies records is left in the words, where the reports may still have it."""
    if found := true_filters(context.language, text, find(text, date.today())):
        with context.ledger.read() as db:
            known = recorded.facts(db, {each.kind for each in found}, scope(context.settings, caller))
        found = [each for each in found if each.kind in known]
    if not found:
        return Typed(text, [])
    rest = blanked(text, found)
    try:
        is_pasted = context.language.read_query(rest).pasted
    except BadQuery:
        # No word to search by is left.
        return Typed("", found)
    return Typed(text, []) if is_pasted else Typed(rest, found)


def notices(context: Context, caller: Caller, found: Sequence[TypedFilter]) -> list[Notice]:
    """Whoever types "chest CT" does not expect to lose the reports that came without a modality."""
    words, granted = {each.kind: each.text for each in found}, scope(context.settings, caller)
    if not words:
        return []
    with context.ledger.read() as db:
        lacking = [(text, recorded.lacking(db, kind, granted)) for kind, text in words.items()]
    return [_unrecorded(text, n) for text, n in lacking if n]


def _unrecorded(words: str, n: int) -> Notice:
    text = Message(
        "“{words}” is a filter here. Studies that do not record this detail were not searched: {n:,}.", words=words, n=n
    )
    return Notice(code="unrecorded", text=text)


def _narrowed(filters: Filters, found: Sequence[TypedFilter]) -> Filters:
    """Typed modalities are alternatives. Everything else must hold together."""

    def values(name: str) -> list[Any]:
        given = (getattr(filters, name), *(each.filters.get(name) for each in found))
        return [value for value in given if value is not None]

    both = {name: max(values(name), default=None) for name in ("age_min", "date_from", "sex")}
    both |= {name: min(values(name), default=None) for name in ("age_max", "date_to")}
    chosen, *typed = values("modalities")
    allowed = {codes.modality(name) or name.strip().upper() for name in chosen}
    modalities = [code for each in typed for code in each if code in allowed or not chosen] if typed else chosen
    ranges = ((both["age_min"], both["age_max"]), (both["date_from"], both["date_to"]))
    is_reversed = any(low is not None and high is not None and low > high for low, high in ranges)
    if is_reversed or len(set(values("sex"))) > 1 or (typed and not modalities):
        raise BadQuery("text", "The filters in the words contradict each other or the chosen filters. Remove one.")
    return filters.model_copy(update={**both, "modalities": list(dict.fromkeys(modalities))})


def applied(context: Context, caller: Caller, request: SearchRequest) -> tuple[SearchRequest, list[TypedFilter]]:
    """The request with its typed filters moved from the text to the filters, and those filters."""
    rest, found = read(context, caller, request.text) if request.text and request.typed_filters else ("", [])
    if not found:
        return request, []
    changes = {"text": rest or None, "filters": _narrowed(request.filters, found), "typed_filters": False}
    return request.model_copy(update=changes), found
