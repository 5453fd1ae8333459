"""Finding a model's quotation in the report."""

import re

from encoders.sentences import folded, sentences
from schemas.records.study import Report

_LEAST_BYTES = 4
"""Four letters, or two Chinese characters. Any report holds a shorter string."""
_EDGES = "\"'“”‘’.。,;…"
_INSIDE_WORD = re.compile(r"(?<=[a-z])(?=[a-z])|(?<=\d)(?=\.?\d)|(?<=\d\.)(?=\d)")


def supporting_sentence(report: Report, quote: str) -> tuple[int, int] | None:
    """The whole sentences around the quotation, so that "fracture" cannot hide the "No" before it.

    Spacing, case and the width of punctuation may differ. Nothing else may, and it cannot begin or end inside a word.
    """
    wanted = "".join(folded(quote).split()).strip(_EDGES)
    if len("".join(filter(str.isalnum, wanted)).encode()) < _LEAST_BYTES:
        return None
    text = folded(report.text)
    places = [at for at, character in enumerate(text) if not character.isspace()]
    packed, at = "".join(text[place] for place in places), -1
    while (at := packed.find(wanted, at + 1)) >= 0:
        start, end = places[at], places[at + len(wanted) - 1] + 1
        if not (_INSIDE_WORD.match(text, start) or _INSIDE_WORD.match(text, end)):
            around = [each for each in sentences(report) if each.start < end and start < each.end]
            return min([start, *(each.start for each in around)]), max([end, *(each.end for each in around)])
    return None
