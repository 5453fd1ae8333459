"""Finds the headings and the labelled fields in a report's text, in one pass."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from ingest.formats.vocabulary import EARLIER, EVERYDAY_WORDS, HEADINGS, LABELS, fold

PATIENT_IDS = ("patient_id", "inpatient_no", "outpatient_no", "local_no")
KEYS = ("accession", "study_uid", *PATIENT_IDS)
BODY_HEADINGS = ("findings", "impression", "addendum")

Lead = Literal["line", "gap", "sentence", "space", "joined"]

LINE = re.compile(r"[^\r\n\f\v\x85\u2028\u2029]+")
_TOKEN = re.compile(r"[A-Za-zＡ-Ｚａ-ｚ]+|[#＃一-鿿]")
_JOINER = re.compile(r"[ \u3000\xa0]{0,8}|[_.'’/-]| ?[/&.] ?")
_SPELLINGS = LABELS | HEADINGS
_PREFIXES = {word[:length] for word in _SPELLINGS for length in range(1, len(word) + 1)}
_NUMBERING = r"(?:[(（]?(?:\d\d?|[IVX]{1,4}|[A-H]|[一二三四五六七八九十])[.)）、．]\s*)?"
_OPENING = re.compile(rf"(?:[#>•·■●◆=-]+\s*)?[*_]*{_NUMBERING}[*_]*(?:[【\[〖<]\s*)?$")
_GLOSS = r"(?: ?[(（][^()（）]{1,30}[)）]|(?<=[一-鿿])[ /]?[A-Za-z][A-Za-z .]{1,24}(?=[:：】]|$))?"
_COLON = re.compile(
    rf"\.?{_GLOSS}[*_]*(?:[^\S\t]{{0,24}}[:：︰∶﹕](?:[*_]+|-(?=\s))?[】\]]?|\s?[】\]〗>][:：]?| ?=(?!=))"
)
_ALONE = re.compile(rf"{_GLOSS}[\s*_=#-]*$")
_DASH = re.compile(r" ?[–—]+| -+(?=\s)|-+(?=\s)")
_DATED = re.compile(r"[ #(][^:：]{0,40}[:：](?!\d)")
_ID = r"(?:\[[A-Z_]+\]|(?=[^\s,;，；]{0,64}\d)[^\s,;，；、。|()（）:：一-鿿]+)"
_IDS = re.compile(
    rf"[\s|#]*{_ID}(?:(?:\s?[,;，；、&]\s?| and | / | (?=[\d-]+(?:\s|$))){_ID})*(?![^\s:：]{{0,64}}[A-Za-z][:：])"
)
_VALUE_END = re.compile(
    r"[。|\t]|(?:(?<=[a-z]{4})|(?<=[\]\d]))\.(?:\s|$)"
    r"|\s\s(?:[A-Za-z]{1,20} ){0,3}[A-Za-z]{1,20}[:：]|[\s,;，；][^\s\d:：]{1,20}[:：]"
)
_CONTEXT = 24
_fold_token = lru_cache(maxsize=8192)(fold)


@dataclass(frozen=True, repr=False)
class Mark:
    """A heading, or a field's label with its value, as offsets into the text."""

    meaning: str
    spelling: str
    start: int
    end: int
    value_end: int
    """Where a field's value ends; a heading's line, or the next mark on it."""

    @property
    def is_heading(self) -> bool:
        return self.spelling in HEADINGS


def find_marks(text: str) -> list[Mark]:
    marks: list[Mark] = []
    in_body = False
    for line in LINE.finditer(text):
        found = list(_line_marks(line[0], in_body))
        in_body = in_body or any(mark.meaning in BODY_HEADINGS for mark in found)
        at = line.start()
        for mark, limit in zip(found, [*(mark.start for mark in found[1:]), len(line[0])], strict=False):
            length = limit - mark.end if mark.is_heading else _value_length(mark, line[0][mark.end : limit])
            marks.append(replace(mark, start=at + mark.start, end=at + mark.end, value_end=at + mark.end + length))
    return marks


def _value_length(mark: Mark, rest: str) -> int:
    if mark.meaning in KEYS and (ids := _IDS.match(rest)):
        return ids.end()
    padding = len(rest) - len(rest.lstrip(" \t|\u3000\xa0"))
    end = _VALUE_END.search(rest, padding)
    return end.start() if end else len(rest)


def _line_marks(line: str, in_body: bool) -> Iterator[Mark]:
    tokens = list(_TOKEN.finditer(line))
    indent = len(line) - len(line.lstrip(" \t|\u3000\xa0"))
    last: Mark | None = None
    for index, token in enumerate(tokens):
        if (last and token.start() < last.end) or _fold_token(token[0]) not in _PREFIXES:
            continue
        for spelling, end in reversed(list(_spellings(line, tokens, index))):
            start, lead = _lead(line, token.start(), last.end if last else indent, first=last is None)
            label = _Label(line, spelling, start, token.start(), end, lead)
            among_fields = last is not None and (not last.is_heading or last.meaning == "exam")
            mark = (_heading if spelling in HEADINGS else _field)(label, in_body, among_fields)
            if mark:
                last = mark
                in_body = in_body or mark.meaning in BODY_HEADINGS
                yield mark
                break


def _spellings(line: str, tokens: list[re.Match[str]], first: int) -> Iterator[tuple[str, int]]:
    """The known spellings that begin at a token, shortest first, and where each ends."""
    word = ""
    for index in range(first, len(tokens)):
        if word and not _JOINER.fullmatch(line, tokens[index - 1].end(), tokens[index].start()):
            return
        word += _fold_token(tokens[index][0])
        if word not in _PREFIXES:
            return
        if word in _SPELLINGS:
            yield word, tokens[index].end()


def _lead(line: str, word: int, floor: int, first: bool) -> tuple[int, Lead]:
    """Where a label starts, its numbering and bracket included, and what stands before that."""
    window = max(floor, word - _CONTEXT)
    if first and window == floor and _OPENING.match(line, min(floor, word), word):
        return 0, "line"
    before = line[window:word]
    numbered = re.search(rf"(?<=[.。])\s*{_NUMBERING}[*_]*[【\[]?$|\**[【\[]?$", before)
    start = window + numbered.start() if numbered else word
    before = line[window:start]
    if re.search(r"[.。!！?？]\s*$", before):
        return start, "sentence"
    if re.search(r"(?:\s\s|[\t\u3000|]\s?)$", before) or "【" in line[start:word]:
        return start, "gap"
    return start, "space" if re.search(r"[\s,;，；(（]$", before) else "joined"


@dataclass(frozen=True, repr=False)
class _Label:
    """A known spelling in its line, before it is judged to be a mark or a word of a sentence."""

    line: str
    spelling: str
    start: int
    word_start: int
    word_end: int
    lead: Lead

    @property
    def word(self) -> str:
        return self.line[self.word_start : self.word_end]

    @property
    def before(self) -> str:
        return self.line[max(0, self.start - _CONTEXT) : self.start]

    @property
    def after(self) -> str:
        return self.line[self.word_end : self.word_end + 4 * _CONTEXT]

    def mark(self, meaning: str, closing: int) -> Mark:
        return Mark(meaning, self.spelling, self.start, self.word_end + closing, self.word_end + closing)


def _heading(label: _Label, in_body: bool, among_fields: bool) -> Mark | None:
    meaning, chinese = HEADINGS[label.spelling], not label.spelling.isascii()
    capitals = label.word.isupper() and not chinese
    if in_body and meaning in ("exam", "technique") and not (capitals or (label.lead == "line" and meaning != "exam")):
        return None
    if in_body and label.spelling in EVERYDAY_WORDS and not (capitals and label.lead == "line"):
        return None
    closing = _COLON.match(label.after)
    if label.lead == "line":
        closing = closing or _ALONE.match(label.after) or _DASH.match(label.after)
        if not closing and meaning == "addendum":
            closing = _DATED.match(label.after) or re.match(r"(?= [\[(\d])", label.after)
        if not closing and label.spelling not in EVERYDAY_WORDS:
            closing = re.match(r"\t", label.after)
        if not closing and (capitals or (chinese and len(label.spelling) > 2)):
            closing = re.match(r"\s" if chinese else r"\.(?=\s|$)|\s(?=\s*(?:[A-Z][a-z]|1\.))", label.after)
    elif label.lead in ("space", "joined"):
        # In "no acute findings: ..." or "LUNG FINDINGS:" the word belongs to the phrase before it.
        stands_out = capitals and not re.search(r"[A-Z]{2}\s$", label.before) and label.spelling not in EVERYDAY_WORDS
        spaced = (chinese and re.search(r"[\s;；]$", label.before)) or re.search(r"[:：;]\s?$", label.before)
        if not ((among_fields and (chinese or label.lead == "space")) or stands_out or spaced):
            return None
    return label.mark(meaning, closing.end()) if closing else None


def _field(label: _Label, in_body: bool, among_fields: bool) -> Mark | None:
    meaning, everyday = LABELS[label.spelling], label.spelling in EVERYDAY_WORDS
    if among_fields:
        # "Guardian name:" is a label of its own, and "Smith, Dept:" is not.
        allowed = not (everyday and re.search(r"\s\s[A-Za-z]+ $", label.before))
    elif everyday:
        names_patient = meaning in ("patient_name", "local_no") and label.lead == "line"
        allowed = names_patient or (not in_body and label.lead in ("line", "gap"))
    elif meaning in ("person", "issued_at"):
        allowed = label.lead in ("line", "gap", "sentence") or (label.lead == "space" and not label.spelling.isascii())
    else:
        allowed = label.lead == "line" or (not in_body and (label.lead == "gap" or _follows_title(label)))
    closing = _COLON.match(label.after) or _bare_closing(label, meaning, among_fields)
    if not (allowed and closing):
        return None
    return label.mark("detail" if meaning in KEYS and EARLIER.search(label.before) else meaning, closing.end())


def _follows_title(label: _Label) -> bool:
    """Whether a title, or a field with an unknown label, opens the line: "CT CHEST - Accession: 123"."""
    if label.start > 4 * _CONTEXT or label.lead == "joined" or not _COLON.match(label.after):
        return False
    opening = label.line[: label.start]
    return (
        not re.search(r"\b[a-z]{2,}\b(?![:：])|[。，]", opening) and fold(re.split("[:：]", opening)[0]) not in HEADINGS
    )


def _bare_closing(label: _Label, meaning: str, among_fields: bool) -> re.Match[str] | None:
    """A label without a colon counts where what follows can only be its value."""
    if label.spelling.endswith("by"):
        return re.match(r"\s(?=\s*[A-Z\[一-鿿])", label.after)
    if cell := re.match(r" ?\t| \|", label.after):
        return cell
    if label.spelling in EVERYDAY_WORDS and not among_fields:
        return re.match(r"\s\s|\s-\s", label.after)
    if meaning in KEYS:
        return re.match(r"\.?\s*(?:-\s)?(?=\[[A-Z]|[A-Za-z-]{0,8}\d)", label.after)
    if not label.spelling.isascii():
        return re.match(r"\s(?=\s*\S{1,20}(?:\s|$))", label.after)
    return re.match(r"\s\s|\s-\s|\s(?=[\d\[]|[MF]\b|(?i:male|female)\b|[A-Z]+[,^])", label.after)
