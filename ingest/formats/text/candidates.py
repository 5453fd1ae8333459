"""Tells a heading or a field's label from the same word in a sentence."""

import re
from dataclasses import dataclass
from typing import Literal

from ingest.formats.vocabulary import COLUMNS, EARLIER, EVERYDAY_WORDS, HEADINGS, KEYS, LABELS, fold

Lead = Literal["line", "gap", "sentence", "space", "joined"]
"""What stands before a word: the start of its line, a column's gap, a full stop, one space, or another word."""

CONTEXT = 24

_GLOSS = r"(?: ?[(（][^()（）]{1,30}[)）])?"
_TRANSLATION = re.compile(r"(?<=[一-鿿])[ /]?([A-Za-z][A-Za-z .]{1,30})(?=[:：】]|$)")
_COLON = re.compile(
    rf"\.?{_GLOSS}[*_]*(?:[^\S\t]{{0,24}}(?::-(?=\s)|[:：︰∶﹕])[*_]*[】\]]?|\s?[】\]〗>][:：]?| ?=(?!=))"
)
_ALONE = re.compile(rf"{_GLOSS}[\s*_=#-]{{0,200}}$")
_DASH = re.compile(r" ?[–—]+| ?-+(?=\s)")
_DATED = re.compile(r"[ #(][^:：]{0,40}(?:\d:\d\d[^:：]{0,6}){0,2}[:：](?!\d)|(?= [\[(\d#]| (?i:to|by|dated|begins) )")
_AFTER_CAPITALS = re.compile(r"\.(?=\s|$)|\s(?=\s{0,8}(?:[A-Z][a-z]|1\.))")
_BARE_KEY = re.compile(
    r"\.?\s{0,24}(?:-\s)?(?=(?:\[[A-Z]+\]|[A-Za-z-]{0,8}\d[!-~]{0,64}+)(?! [a-z]|[一-鿿]{2}[^:：]{8}))"
)
_BARE_VALUE = re.compile(r"\s\s|\s-\s|\s(?=[\d\[]|[MF]\b|(?i:male|female)\b|[A-Z][A-Za-z]{1,30}[,^])")
_DESCRIBES = re.compile(
    r"\s{0,8}(?:\d|[男女][性，, ]|[一-鿿]{9}|(?:[^\s:]{1,20} )?(?:[a-z]{2,20} ){2}[a-z]{2,20}\b(?!:))"
)
_SPACE, _TAB, _CELL = re.compile(r"\s"), re.compile(r"\t"), re.compile(r" ?\t| \|")


@dataclass(frozen=True, repr=False)
class Candidate:
    """A known spelling in its line."""

    line: str
    spelling: str
    start: int
    """Where its numbering or bracket starts."""
    word_start: int
    word_end: int
    lead: Lead
    in_body: bool
    """Whether the findings or the impression have begun."""
    among_fields: bool
    """Whether a field comes just before it on the line."""

    @property
    def before(self) -> str:
        return self.line[max(0, self.start - CONTEXT) : self.start]

    @property
    def everyday(self) -> bool:
        return self.spelling in EVERYDAY_WORDS

    @property
    def chinese(self) -> bool:
        return not self.spelling.isascii()

    @property
    def capitals(self) -> bool:
        return not self.chinese and self.line[self.word_start : self.word_end].isupper()

    def closed_by(self, *closings: re.Pattern[str]) -> int | None:
        english = _TRANSLATION.match(self.line, self.word_end)
        end = english.end() if english and fold(english[1]) in COLUMNS else self.word_end
        matches = (closing.match(self.line, end) for closing in closings)
        return next((match.end() for match in matches if match), None)


def classify(word: Candidate) -> tuple[str, int] | None:
    """The meaning of the heading or label and the offset of what follows it, or None for an ordinary word."""
    if word.spelling in HEADINGS:
        meaning, end = HEADINGS[word.spelling], _heading_end(word) if _may_head(word) else None
    else:
        meaning, end = LABELS[word.spelling], _label_end(word) if _may_label(word) else None
    if end is None:
        return None
    return "detail" if meaning in KEYS and EARLIER.search(word.before) else meaning, end


def _may_head(word: Candidate) -> bool:
    if word.in_body and (word.everyday or HEADINGS[word.spelling] == "exam"):
        return word.capitals and (word.lead == "line" or bool(re.fullmatch(r"\w+[:：]\s?", word.before)))
    if word.lead not in ("space", "joined"):
        return True
    # In "no acute findings: ..." or "LUNG FINDINGS:" the word belongs to the phrase before it.
    stands_out = word.capitals and not word.everyday and not re.search(r"[A-Z]{2}\s$", word.before)
    is_apart = re.search(r"[\s;；:：]$" if word.chinese else r"[:：;]\s?$", word.before)
    return bool(stands_out or is_apart or (word.among_fields and (word.chinese or word.lead == "space")))


def _heading_end(word: Candidate) -> int | None:
    closings = [_COLON]
    if word.lead == "line":
        closings += [_ALONE, _DASH]
        closings += [_DATED] if HEADINGS[word.spelling] == "addendum" else []
        closings += [] if word.everyday else [_TAB]
        closings += [_AFTER_CAPITALS] if word.capitals else [_SPACE] if word.chinese and len(word.spelling) > 2 else []
    return word.closed_by(*closings)


def _may_label(word: Candidate) -> bool:
    meaning = LABELS[word.spelling]
    if re.fullmatch(r"\[[A-Z]+\]", word.line[max(0, word.word_start - 1) : word.word_end + 1]):
        return False  # The scrubber's [NAME] or [DATE].
    if word.among_fields:
        return not (word.everyday and re.search(r"\s\s[A-Za-z]+ $", word.before))  # Not in "Guardian name:".
    if word.everyday:
        names_patient = meaning in ("patient_name", "local_no") and word.lead == "line"
        return names_patient or (not word.in_body and word.lead in ("line", "gap"))
    if meaning in ("person", "issued_at"):
        return word.lead in ("line", "gap", "sentence") or (word.lead == "space" and word.chinese)
    return word.lead == "line" or (not word.in_body and (word.lead == "gap" or _follows_title(word)))


def _follows_title(word: Candidate) -> bool:
    """Whether a title, or a field with an unknown label, opens the line: "CT CHEST - Accession: 123"."""
    if word.start > 4 * CONTEXT or word.lead == "joined" or not word.closed_by(_COLON):
        return False
    opening = word.line[: word.start]
    is_prose = re.search(r"\b[a-z]{2,}\b(?![:：])|[。，]", opening)
    return not is_prose and fold(re.split("[:：]", opening)[0]) not in HEADINGS


def _label_end(word: Candidate) -> int | None:
    end = word.closed_by(_COLON, _CELL, _bare_closing(word))
    # "Patient: 45-year-old man with cough" names nobody.
    is_description = (
        end and word.everyday and LABELS[word.spelling] == "patient_name" and _DESCRIBES.match(word.line, end)
    )
    return None if is_description else end


def _bare_closing(word: Candidate) -> re.Pattern[str]:
    """A label without a colon counts where what follows can only be its value."""
    if word.spelling.endswith("by"):
        return re.compile(r"\s(?=\s{0,8}[A-Z\[一-鿿])")
    if word.everyday and not word.among_fields:
        return re.compile(r"\s\s(?=\s{0,24}[^\sa-z])|\s-\s")
    if LABELS[word.spelling] in KEYS:
        return _BARE_KEY
    return re.compile(r"\s(?=\s{0,8}[^\s，。]{1,20}(?:\s|$))") if word.chinese else _BARE_VALUE
