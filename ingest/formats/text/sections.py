"""Splits a report into history, technique, findings and impression, by the headings in formats/headings.toml."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from ingest.formats.text.layout import LINE, Mark, find_marks
from ingest.formats.vocabulary import BODY_HEADINGS, BOILERPLATE
from schemas.records.study import Report, Scrubbed, Section, SectionName

_SECTIONS: dict[str, SectionName] = {
    "history": "history",
    "comparison": "history",
    "exam": "technique",
    "technique": "technique",
    "findings": "findings",
    "impression": "impression",
    "diagnosis": "impression",
    "recommendation": "impression",
    "addendum": "impression",
}
_PLACEHOLDER = re.compile(r"\[[A-Z_]+\]")
# These share a section with another heading, and "None." says nothing without its own.
_KEPT_HEADINGS = ("comparison", "recommendation", "addendum")
_STOPS = (".", "。")
_LONGEST_BOILERPLATE = 160


def split_sections(text: Scrubbed) -> Report:
    marks = _without_wrapper(text, find_marks(text))
    sections: list[Section] = []
    for piece in _pieces(text, marks):
        last = sections[-1] if sections else None
        if last and last.name == piece.name and not re.search(r"[^\W\d_]|[:：】]", text[last.end : piece.start]):
            sections[-1] = Section(last.name, last.start, piece.end)
        else:
            sections.append(piece)
    if not any(mark.is_heading for mark in marks) and text.strip():
        whole = _trimmed(text, 0, len(text))
        sections = [Section("findings", sections[0].start, sections[-1].end) if sections else whole]
    return Report(text, tuple(sections))


def _without_wrapper(text: str, marks: list[Mark]) -> list[Mark]:
    """A whole report that was sent as the findings has that heading before its title, or its own first heading."""
    last_findings = max((mark.start for mark in marks if mark.meaning == "findings"), default=0)
    for index, (mark, following) in enumerate(pairwise(marks)):
        opens_report = _SECTIONS.get(following.meaning) in ("history", "technique") and following.is_heading
        between = text[mark.end : following.start].strip()
        is_title = not between or (
            between.isupper() and not re.search(r"[.\n]", between) and last_findings > mark.start
        )
        if mark.meaning == "findings" and opens_report and is_title:
            return [*marks[:index], replace(mark, meaning="exam"), *marks[index + 1 :]]
    return marks


def _pieces(text: str, marks: list[Mark]) -> Iterator[Section]:
    """Each line, or part of a line, of clinical text, with its section."""
    last = {mark.meaning: mark.start for mark in marks}
    has_findings = "findings" in last
    name: SectionName | None = None
    heading, position, in_body, interrupts = "", 0, False, False
    for mark in [*marks, None]:
        for line in _clinical_lines(text, position, mark.start if mark else len(text)):
            ends_sentence = text.endswith(_STOPS, line.start, line.end)
            unheaded: SectionName = ("history" if ends_sentence else "technique") if has_findings else "findings"
            yield Section(name or unheaded, line.start, line.end)
            # With no heading of their own, the findings begin where the history or the technique stops.
            before_gap = re.match(r"[ \t\r]*\n[ \t\r]*\n", text[line.end : line.end + 40])
            is_last = ends_sentence or heading == "exam" or before_gap
            if not has_findings and name in ("history", "technique") and is_last:
                name = "impression" if in_body else None
            elif name in ("history", "technique") and is_last and interrupts:
                name = "findings"
        if mark and mark.is_heading:
            interrupts = (interrupts or name == "findings") and mark.start > last.get("findings", len(text))
            heading, name = mark.meaning, _section(mark, name, last)
            interrupts = interrupts and name != "impression"
            in_body = in_body or heading in BODY_HEADINGS
            position = mark.start if heading in _KEPT_HEADINGS else mark.end
        elif mark:
            position = _after_field(text, mark.value_end, in_body)


def _after_field(text: str, end: int, in_body: bool) -> int:
    """Past a field's full stop and, in the header, past unknown fields on its line."""
    line = LINE.match(text, end, end + _LONGEST_BOILERPLATE)
    rest = line[0] if line else ""
    is_field = not in_body and re.fullmatch(r"\W*[^:：。.]{1,30}[:：][^。.]*|\s*[(（].*[)）]\s*", rest)
    return end + len(rest) - (0 if is_field else len(rest.lstrip(".。,，;；|)） \t")))


def _section(mark: Mark, current: SectionName | None, last: dict[str, int]) -> SectionName:
    if mark.meaning == "diagnosis" and current != "findings" and mark.start < last.get("findings", -1):
        return "history" if "impression" in last or last["diagnosis"] > mark.start else "impression"
    if mark.meaning == "comparison" and current == "findings":
        return current
    return _SECTIONS[mark.meaning]


def _clinical_lines(text: str, start: int, end: int) -> Iterator[Section]:
    for line in LINE.finditer(text, start, end):
        piece = _trimmed(text, line.start(), line.end())
        words = _PLACEHOLDER.sub("", text[piece.start : piece.end]).strip()
        is_figure = bool(re.search(r"\d", words)) and not re.search(r"[^\W\d_]|\[", line[0])
        if is_figure or len(words) > _LONGEST_BOILERPLATE or not BOILERPLATE.fullmatch(words):
            yield piece


def _trimmed(text: str, start: int, end: int) -> Section:
    body = text[start:end].lstrip()
    return Section("findings", end - len(body), end - len(body) + len(body.rstrip()))
