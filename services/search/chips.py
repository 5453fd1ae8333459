"""How a query was understood: a chip for each clause, which a reader can take out of the query."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from encoders.language import Language
from schemas.errors import BadQuery
from schemas.messages import Locale
from schemas.records.findings import ABNORMALITY, NORMAL, Clause, ExpandedClause, Finding
from services.search.highlight import sentence_around

_HAN = re.compile("[\u4e00-\u9fff]")
# Not a semicolon: a query of several sentences is read as a pasted report.
_JOINERS = {"en": (" or ", ", "), "zh": ("或", "，")}
_NEGATIONS = {"en": "no ", "zh": "无"}
# One says 右侧胸腔, but 右肺 and 右上叶.
_NEEDLESS_SIDE = re.compile("(?<=^[左右双])侧(?=.$|.+叶$)")
_MOST_LABELS = 200
_CERTAINTY = {"probable": "likely", "uncertain": "possible", "historical": "history of"}
"""The entries of the lexicon that say so."""
_WITHOUT_DETAIL: dict[str, dict[str, Any]] = {
    "place": {"side": None, "sites": ()},
    "kind": {"severity": None, "descriptors": ()},
    "category": {"category": None, "categories": ()},
    "size": {"min_mm": None, "max_mm": None},
    "uptake": {"min_suv": None, "max_suv": None},
    "percent": {"min_percent": None, "max_percent": None},
    "trend": {"trend": None},
}


@dataclass(frozen=True)
class Chip:
    label: str
    details: dict[str, str]
    wanted: bool
    corrected_from: str


def _words(language: Language, locale: Locale, *names: str | None) -> str:
    entries = [language.lexicon.entries[name] for name in dict.fromkeys(names) if name]
    return "".join(e.label_zh or e.name for e in entries) if locale == "zh" else " ".join(e.name for e in entries)


def _place(language: Language, locale: Locale, finding: Clause | Finding) -> str:
    """Without the site that the finding's own name implies."""
    home = language.lexicon.home(finding.concept or "")
    place = _words(language, locale, finding.side, *(site for site in finding.sites if site != home))
    return _NEEDLESS_SIDE.sub("", place)


def _range(low: float | None, high: float | None, form: str) -> str:
    """The reader marks a strict bound by a hundredth."""
    if low and high:
        return form.format(f"{low:g}" if low == high else f"{round(low, 1):g}-{round(high, 1):g}")
    if not (bound := low or high):
        return ""
    strict = abs(bound - round(bound, 1)) > 0.005
    return form.format(f"{('≥>' if low else '≤<')[strict]} {round(bound, 1):g}")


def chip(language: Language, locale: Locale, clause: Clause) -> Chip:
    typed = " ".join(typed for typed, _ in clause.corrections)
    joiner = _JOINERS[locale][0].lstrip() if clause.or_previous else ""
    if clause.kind != "finding":
        return Chip(joiner + (clause.label_zh if locale == "zh" else clause.label_en), {}, clause.wanted, typed)
    details = {
        "place": _place(language, locale, clause),
        "kind": _words(language, locale, clause.severity, *clause.descriptors),
        "category": clause.category or "",
        "size": _range(clause.min_mm, clause.max_mm, "{} mm"),
        "uptake": _range(clause.min_suv, clause.max_suv, "SUV {}"),
        "percent": _range(clause.min_percent, clause.max_percent, "{}%"),
        "certainty": _words(language, locale, _CERTAINTY.get(clause.certainty or "")),
        "trend": _words(language, locale, clause.trend),
    }
    stated = {name: words for name, words in details.items() if words}
    return Chip(joiner + _words(language, locale, clause.concept), stated, clause.wanted, typed)


def _particulars(finding: Finding) -> frozenset[object]:
    parts = (finding.concept, finding.side, *finding.sites, finding.size_mm, finding.category, finding.trend)
    return frozenset({finding.assertion, *filter(None, parts), *_limits(finding)})


def _limits(finding: Finding) -> tuple[str, ...]:
    """ "No displaced fracture" must not be shown as no fracture."""
    return finding.descriptors[:2] if finding.assertion == "absent" else ()


def finding_label(language: Language, locale: Locale, finding: Finding) -> str:
    """What it is, and where."""
    return " · ".join(filter(None, (_words(language, locale, finding.concept), _place(language, locale, finding))))


def finding_labels(language: Language, locale: Locale, findings: Sequence[Finding]) -> dict[str, list[str]]:
    """A report's findings by assertion. One that only repeats another, as an impression does, is left out."""
    stated = (each for each in findings if each.section != "history" and each.concept not in (NORMAL, ABNORMALITY))
    distinct = dict(islice({_particulars(finding): finding for finding in stated}.items(), _MOST_LABELS))
    labels: dict[str, dict[str, None]] = {"present": {}, "uncertain": {}, "historical": {}, "absent": {}}
    for particulars, finding in distinct.items():
        if not any(particulars < other for other in distinct):
            size = f"{finding.size_mm:g} mm" if finding.size_mm else ""
            name = _words(language, locale, "likely" if finding.probable else None, *_limits(finding), finding.concept)
            parts = (name, _place(language, locale, finding), size)
            trend = _words(language, locale, finding.trend)
            labels[finding.assertion][" · ".join(filter(None, (*parts, finding.category, trend)))] = None
    return {assertion: list(group) for assertion, group in labels.items() if group}


def _meanings(language: Language, text: str) -> list[Clause]:
    try:
        return [replace(clause, start=0, end=0) for clause in language.read_query(text).understood]
    except BadQuery:
        return []


def _spelt(language: Language, locale: Locale, clause: Clause) -> str:
    shown = chip(language, locale, clause)
    order = (*(shown.details.get(name) for name in ("place", "kind")), shown.label)
    order += tuple(shown.details.get(name) for name in ("category", "size", "uptake", "percent", "trend"))
    words = ("" if locale == "zh" else " ").join(filter(None, order))
    words = f'"{words}"' if clause.kind == "phrase" else words
    return words if clause.wanted else _NEGATIONS[locale] + words


def _standing_alone(language: Language, locale: Locale, text: str, clause: Clause) -> str:
    """As it was typed, unless it shared a negation or a side with its neighbour."""
    typed = text[clause.start : clause.end]
    return (
        typed if _meanings(language, typed) == [replace(clause, start=0, end=0)] else _spelt(language, locale, clause)
    )


def _rewritten(language: Language, text: str, clauses: Sequence[ExpandedClause], number: int, detail: str) -> str:
    """Exclusions go last, where their "no" reaches nothing else."""
    locale: Locale = "zh" if _HAN.search(text) else "en"
    wanted: list[list[str]] = []
    excluded: list[list[str]] = []
    for index, each in enumerate(clauses):
        groups = wanted if each.stated.wanted else excluded
        if not (groups is wanted and groups and each.alternative):
            groups.append([])
        if index != number:
            groups[-1].append(_standing_alone(language, locale, text, each.stated))
        elif detail:
            groups[-1].append(_spelt(language, locale, replace(each.stated, **_WITHOUT_DETAIL[detail])))
    either, also = _JOINERS[locale]
    return also.join(either.join(group) for group in (*wanted, *excluded) if group)


def _cut(language: Language, text: str, unwanted: Clause) -> str:
    """Cut each mention from a pasted report. A denial goes with its sentence, whose "no" others may share."""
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
    if not 0 <= number < len(query.clauses) or (detail and detail not in _WITHOUT_DETAIL):
        raise BadQuery("part", "The query has no such part.")
    if query.pasted:
        return _cut(language, text, query.clauses[number].stated)
    rewritten = _rewritten(language, text, query.clauses, number, detail)
    if _meanings(language, rewritten) == _meanings(language, text):
        raise BadQuery("part", "The rest of the query implies that. Change its words instead.")
    return rewritten
