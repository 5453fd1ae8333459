"""How a query was understood, in pieces that can be taken out of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from encoders.language import Language
from schemas.errors import BadQuery
from schemas.findings import Ask, Clause, Finding
from search_api.pages.passages import sentence_around
from search_api.pages.wording import Tongue, say

_HAN = re.compile("[\u4e00-\u9fff]")
_UNSAID: dict[str, dict[str, Any]] = {
    "place": {"side": None, "sites": ()},
    "kind": {"severity": None, "descriptors": ()},
    "category": {"category": None},
    "size": {"min_mm": None, "max_mm": None},
    "trend": {"trend": None},
}


@dataclass(frozen=True)
class Chip:
    label: str
    details: dict[str, str]
    wanted: bool
    corrected_from: str


def _words(language: Language, tongue: Tongue, *names: str | None) -> str:
    entries = [language.lexicon.entries[name] for name in dict.fromkeys(names) if name]
    return "".join(e.label_zh or e.name for e in entries) if tongue == "zh" else " ".join(e.name for e in entries)


def _place(language: Language, tongue: Tongue, said: Clause | Finding) -> str:
    """Without the site that the finding's own name implies."""
    home = language.lexicon.home(said.concept or "")
    return _words(language, tongue, said.side, *(site for site in said.sites if site != home))


def _size(low: float | None, high: float | None) -> str:
    """The reader marks a strict bound by a hundredth of a millimetre."""
    if low and high:
        return f"{round(low, 1):g}-{round(high, 1):g} mm"
    if not (bound := low or high):
        return ""
    strict = abs(bound - round(bound, 1)) > 0.005
    return f"{('≥>' if low else '≤<')[strict]} {round(bound, 1):g} mm"


def chip(language: Language, tongue: Tongue, clause: Clause) -> Chip:
    typed = " ".join(typed for typed, _ in clause.corrections)
    if clause.kind != "finding":
        return Chip(clause.label_zh if tongue == "zh" else clause.label_en, {}, clause.wanted, typed)
    details = {
        "place": _place(language, tongue, clause),
        "kind": _words(language, tongue, clause.severity, *clause.descriptors),
        "category": clause.category or "",
        "size": _size(clause.min_mm, clause.max_mm),
        "trend": _words(language, tongue, clause.trend),
    }
    said = {name: words for name, words in details.items() if words}
    return Chip(_words(language, tongue, clause.concept), said, clause.wanted, typed)


def finding_labels(language: Language, tongue: Tongue, findings: Sequence[Finding]) -> dict[str, list[str]]:
    """A report's findings by assertion, each once."""
    labels: dict[str, dict[str, None]] = {"present": {}, "uncertain": {}, "historical": {}, "absent": {}}
    for finding in findings:
        if finding.section != "history" and finding.concept not in ("normal", "abnormality"):
            size = f"{finding.size_mm:g} mm" if finding.size_mm else ""
            parts = (_words(language, tongue, finding.concept), _place(language, tongue, finding), size)
            trend = _words(language, tongue, finding.trend)
            labels[finding.assertion][" · ".join(filter(None, (*parts, finding.category, trend)))] = None
    return {assertion: _fullest(list(group)) for assertion, group in labels.items() if group}


def _fullest(labels: list[str]) -> list[str]:
    """An impression repeats a finding with fewer details."""
    parts = {label: set(label.split(" · ")) for label in labels[:200]}
    return [label for label, own in parts.items() if not any(own < other for other in parts.values())]


def _meanings(language: Language, text: str) -> list[Clause]:
    try:
        return [replace(clause, start=0, end=0) for clause in language.read_query(text).understood]
    except BadQuery:
        return []


def _spelt(language: Language, tongue: Tongue, clause: Clause) -> str:
    said = chip(language, tongue, clause)
    order = (*(said.details.get(name) for name in ("place", "kind")), said.label)
    order += tuple(said.details.get(name) for name in ("category", "size", "trend"))
    words = ("" if tongue == "zh" else " ").join(filter(None, order))
    words = f'"{words}"' if clause.kind == "phrase" else words
    return words if clause.wanted else say(tongue, "no {finding}", finding=words)


def _rewritten(language: Language, text: str, asks: Sequence[Ask], number: int, detail: str) -> str:
    """Each clause stands alone, so that none loses a negation or a side that it shared with the one taken out."""
    tongue: Tongue = "zh" if _HAN.search(text) else "en"
    rewritten, joined = "", False
    for index, ask in enumerate(asks):
        clause, words = ask.clause, text[ask.clause.start : ask.clause.end]
        joined = ask.alternative and (joined or index != number + 1 or bool(detail))
        if index == number:
            if not detail:
                continue
            words = _spelt(language, tongue, replace(clause, **_UNSAID[detail]))
        elif _meanings(language, words) != [replace(clause, start=0, end=0)]:
            words = _spelt(language, tongue, clause)
        joiner = say(tongue, " or ") if joined and clause.wanted else say(tongue, "; ")
        rewritten += (joiner if rewritten else "") + words
    return rewritten


def _cut(language: Language, text: str, unwanted: Clause) -> str:
    """Out of a pasted report, wherever it is said. A denial goes with its sentence, whose "no" others may share."""
    for _ in range(10):
        clauses = language.read_query(text).understood if _meanings(language, text) else ()
        found = next((c for c in clauses if (c.concept, c.wanted) == (unwanted.concept, unwanted.wanted)), None)
        if found is None:
            break
        start, end = (found.start, found.end) if found.wanted else sentence_around(text, found.start, found.end)
        text = text[:start] + text[end:]
    return text


def without(language: Language, text: str, number: int, detail: str = "") -> str:
    """The query without one of its clauses, or without one detail of that clause."""
    query = language.read_query(text)
    if not 0 <= number < len(query.asks) or (detail and detail not in _UNSAID):
        raise BadQuery("part", "The query has no such part.")
    if query.pasted:
        return _cut(language, text, query.asks[number].clause)
    return _rewritten(language, text, query.asks, number, detail)
