"""Levels of the spine, and ranks such as those of ribs. The lexicon's files have the vertebrae, and not the spaces."""

import re
from itertools import pairwise

_COUNTS = {"C": 7, "T": 12, "L": 5, "S": 2}
_ORDER = [f"{part}{number}" for part, count in _COUNTS.items() for number in range(1, count + 1)]
_PARTS = {"c": "C", "t": "T", "l": "L", "s": "S", "颈": "C", "胸": "T", "腰": "L", "骶": "S"}
_VERTEBRA = r"(?:[c颈] ?[1-7]|[t胸] ?(?:1[0-2]|[1-9])|[l腰] ?[1-5])"
_NUMBER = r"(?:1[0-2]|[1-9])(?!\.\d|\d| ?[cm]m|[个枚处年月])"
_TO = r"(?:[-/~至—]{1,2}|through|to|on(?= [ctls]\d))"
_NO_SIGNAL = r"(?![- ]?(?:wi|weight|hyp|iso|sig|seq|imag|prolong|flair|加权|信号|[高低等长短稍]))"
LEVELS = (
    rf"(?<![长短等])(?!t1 ?(?:/|、|to|on) ?t2){_VERTEBRA}(?:椎体)?"
    rf"(?: ?{_TO} ?[ctls颈胸腰骶]?{_NUMBER}|[、及]{_NUMBER}|, ?{_NUMBER}(?=[-/][1-9s]|[,、]\d|椎)){{1,12}}{_NO_SIGNAL}"
)
"""Such as L4-5, 腰4/5, L3-S1, "L4 on L5", 胸11、12 and C3/4、4/5."""
VERTEBRAE = tuple(f"{name} vertebra" if name in ("T1", "T2") else name for name in _ORDER[:-1])
"""T1 and T2 alone are sequences of MR."""
INTERSPACES = {
    f"{upper}-{lower}": VERTEBRAE[index : index + 2] for index, (upper, lower) in enumerate(pairwise(_ORDER[:-1]))
}
"""Each with the vertebrae above and below it."""
SPACE_BELOW = {upper: name for name, (upper, _) in INTERSPACES.items()}

RANK_NAMES = (
    *("first", "second", "third", "fourth", "fifth", "sixth"),
    *("seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth"),
)
_RANK = rf"(?:{'|'.join(RANK_NAMES)}|\d\d?(?:st|nd|rd|th))"
RANKS = (
    rf"{_RANK} ?(?:-|to|through) ?{_RANK}|(?<=ribs ){_NUMBER} ?(?:-|to|through) ?{_NUMBER}"
    rf"|第?{_NUMBER}(?:[-~至、,及和]第?{_NUMBER}){{1,11}}(?=[根前后侧]{{0,2}}[肋跖掌趾指])|{_NUMBER}(?=[前后]?[肋跖掌])"
)
"""Such as "fifth through seventh" and 第3-5、8."""


def levels(written: str, following: str) -> list[list[str]]:
    """The vertebra or the spaces of each item in a match of `LEVELS`. None, if one of them does not exist."""
    part, items = "", list[list[int]]()
    for item in re.split("[、,及]", written):
        items.append([])
        for letter, number in re.findall(r"([ctls颈胸腰骶])? ?(\d+)", item):
            part = _PARTS.get(letter, part)
            if part + number not in _ORDER:
                return []
            # L5-1 is L5-S1.
            wraps = items[-1] and not letter and number == "1" and _ORDER[items[-1][-1]] == f"{part}{_COUNTS[part]}"
            items[-1].append(items[-1][-1] + 1 if wraps else _ORDER.index(part + number))
    if following.startswith(("椎间", "间盘")) and [len(item) for item in items] == [1, 1]:
        items = [items[0] + items[1]]
    named = [list(INTERSPACES)[item[0] : item[-1]] or list(VERTEBRAE[item[0] : item[-1] + 1]) for item in items]
    return named if all(named) else []


def ranks(written: str) -> list[str]:
    """The names of all that a match of `RANKS` counts."""
    named: list[str] = []
    for item in re.split("[、,及和]", written):
        ends = [
            RANK_NAMES.index(end) + 1 if end in RANK_NAMES else int(end)
            for end in re.findall(rf"{'|'.join(RANK_NAMES)}|\d+", item)
        ]
        named += RANK_NAMES[max(min(ends) - 1, 0) : max(ends)]
    return named


def in_chinese(interspace: str) -> str:
    return interspace.translate(str.maketrans("CTLS-", "颈胸腰骶/"))
