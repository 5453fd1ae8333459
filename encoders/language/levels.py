"""Levels of the spine. A vertebra is an entry of the lexicon's files; the spaces between them are made here."""

import re
from itertools import pairwise

_COUNTS = {"C": 7, "T": 12, "L": 5, "S": 2}
_ORDER = [f"{part}{number}" for part, count in _COUNTS.items() for number in range(1, count + 1)]
_PARTS = {"c": "C", "t": "T", "l": "L", "s": "S", "颈": "C", "胸": "T", "腰": "L", "骶": "S"}
_VERTEBRA = r"(?:[c颈] ?[1-7]|[t胸] ?(?:1[0-2]|[1-9])|[l腰] ?[1-5])"
_SIGNAL = r"(?![- ]?(?:w|hyp|iso|sig|seq|imag|prolong|flair|加权|信号|[高低等长短]))"
LEVELS = (
    rf"(?<![长短等])(?!t1 ?(?:/|、|to|on) ?t2){_VERTEBRA}(?:椎体)?"
    rf"(?: ?(?:[-/~至—]{{1,2}}|through|to|on(?= [ctls]\d)) ?[ctls颈胸腰骶]?"
    rf"(?:1[0-2]|[1-9])(?![\d.]\d|\d| ?[cm]m)){{1,4}}{_SIGNAL}"
)
"""Such as L4-5, 腰4/5, L3-S1 and "L4 on L5"."""
VERTEBRAE = tuple(f"{name} vertebra" if name in ("T1", "T2") else name for name in _ORDER)
"""T1 and T2 alone are sequences of MR."""
INTERSPACES = {
    f"{upper}-{lower}": VERTEBRAE[index : index + 2] for index, (upper, lower) in enumerate(pairwise(_ORDER[:-1]))
}
"""Each with the vertebrae above and below it."""


def interspaces(written: str) -> list[str]:
    """All that a match of `LEVELS` spans. None if it runs upward."""
    part, named = "", list[str]()
    for letter, number in re.findall(r"([ctls颈胸腰骶])? ?(\d+)", written):
        part = _PARTS.get(letter, part)
        # L5-1 is L5-S1.
        wrapped = not letter and named and int(number) == 1 and named[-1] == f"{part}{_COUNTS[part]}"
        named.append(_ORDER[_ORDER.index(named[-1]) + 1] if wrapped else part + number)
    if not all(name in _ORDER for name in named):
        return []
    return list(INTERSPACES)[_ORDER.index(named[0]) : _ORDER.index(named[-1])]


def space_below(vertebra: str) -> str | None:
    return next((name for name, (upper, _) in INTERSPACES.items() if upper == vertebra), None)


def in_chinese(interspace: str) -> str:
    return interspace.translate(str.maketrans("CTLS-", "颈胸腰骶/"))
