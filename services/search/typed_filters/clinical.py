"""Words that look like a filter, but that the lexicon shows to be part of what is searched for. Pure functions."""

import re
from collections.abc import Sequence

from encoders.language import Language
from schemas.api.search import TypedFilter
from services.search.typed_filters.reading import stretch_around

_WORD_END = re.compile(r"[a-zA-Z\d]+|\w")
_EVENTS = ("symptom", "postoperative change")
"""What happens to a patient at a time of its own."""


def _begins_a_term(language: Language, text: str, typed: TypedFilter) -> bool:
    """As 男性 begins 男性乳腺发育, which without it is no longer gynaecomastia."""
    ends = (word.end() for word in _WORD_END.finditer(text, typed.end, stretch_around(text, typed).stop))
    return any(language.lexicon.knows(text[typed.start : end]) for end in ends)


def _dates_an_event(language: Language, text: str, typed: TypedFilter, found: Sequence[TypedFilter]) -> bool:
    """As in "lobectomy in 2018". Beside a modality, a period is that of the examination."""
    stretch = stretch_around(text, typed)
    if typed.kind != "period" or any(each.kind == "modality" and each.start in stretch for each in found):
        return False
    concepts = (clause.concept for clause in language.read_query(text[stretch.start : stretch.stop]).understood)
    known = language.lexicon.entries.keys() & concepts
    return any(language.lexicon.is_a(name, event) for name in known for event in _EVENTS)


def true_filters(language: Language, text: str, found: Sequence[TypedFilter]) -> list[TypedFilter]:
    return [
        each
        for each in found
        if not (_begins_a_term(language, text, each) or _dates_an_event(language, text, each, found))
    ]
