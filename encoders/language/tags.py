"""The tags by which a cohort's phrase meets a report's statement. Both sides spell them here."""

from collections.abc import Iterable, Iterator

from encoders.language.tokens import CONTENT, MEASURES, Token
from encoders.language.words import is_han, pieces_of, root

NORMAL_REPORT = "normal"
PROBABLE = "probable"
WHOLE_ORGAN = "whole"
"""The statement names none of `IMPLIED_PARTS`."""
IMPLIED_PARTS = frozenset({"wall", "tendon", "muscle", "ligament", "lumen", "parenchyma", "soft tissue", "mucosa"})
"""A "supraspinatus tear" is a tear of its tendon, and a "thickened stomach" has a thickened wall."""
UNRESTRICTING = frozenset({"focal", "acute", "active", "multiple", "suspicious", "pathologic", "mild", "borderline"})
"""The words that a denial carries by habit. "No focal consolidation" denies consolidation."""
_WORDED = CONTENT - MEASURES - {"side", "category"}


def concept(name: str) -> str:
    return f"c:{name}"


def site(name: str) -> str:
    """The site, or any part of it."""
    return f"s:{name}"


def whole_site(name: str) -> str:
    """The site that a denial covers, with all its parts."""
    return f"in:{name}"


def quality(name: str) -> str:
    """A side, severity, trend, descriptor, category or associated finding."""
    return f"q:{name}"


def position(name: str) -> str:
    """A modifier that stands by itself, and not within a site's name."""
    return f"p:{name}"


def measured(name: str) -> str:
    return f"m:{name}"


def open_ended(measure: str, end: str) -> str:
    """The report gives only a bound. A stenosis "under 50%" is open at the `low` end, and may be under 30%."""
    return f"open:{measure}:{end}"


def only(restrictions: Iterable[str]) -> str:
    """What a denial is limited to, such as full-thickness tears."""
    return f"only:{'+'.join(sorted(restrictions))}"


def words(tokens: Iterable[Token]) -> Iterator[str]:
    """The root of each English word. Each Chinese character with the next one, or alone at the end of a run."""
    run, end = "", -1
    for token in (token for token in tokens if token.kind in _WORDED or (token.han and token.kind in _IN_A_WORD)):
        if token.start > end or not token.han:
            yield from _pairs(run)
            run = ""
        if token.start >= end:
            for piece in pieces_of(token.text):
                if is_han(piece):
                    run += piece
                else:
                    yield f"w:{root(piece)}"
        end = max(end, token.end)
    yield from _pairs(run)


_IN_A_WORD = frozenset({"filler", "preposition", "side", "article", "verb", "seen"})


def _pairs(run: str) -> Iterator[str]:
    return (f"w:{run[at : at + 2]}" for at in range(len(run)))


def of_normal(tokens: Iterable[Token]) -> list[str]:
    """The unknown words of a normal statement. They are kept apart, since they say that nothing is there."""
    return [f"n{word.rstrip('*')}" for token in tokens if token.is_unknown for word in wanted_words(token.text)]


def wanted_words(text: str) -> list[str]:
    """The tags that a statement with this text has, wherever in a run of characters the text stands."""
    wanted, run = [], ""
    for piece in [*pieces_of(text), ""]:
        if is_han(piece):
            run += piece
            continue
        wanted += [f"w:{run}*"] if len(run) == 1 else list(_pairs(run))[:-1]
        wanted += [f"w:{root(piece)}"] if piece else []
        run = ""
    return wanted
