"""Fuses findings, terms and dense similarity into one score, and leaves out what does not really match."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from encoders.language.matching import ASSERTION_WEIGHT, SECTION_WEIGHT, Fit, affirmed, denials, fit_finding, fit_normal
from encoders.language.spans import Locator
from encoders.language.terms import NEGATED
from encoders.sparse import term_id
from schemas.findings import Ask, Finding, Match, Query, Reading
from schemas.study import Report

MAX_MATCHES = 12
_ENOUGH_ASKED = 0.2
"""A fit to some finding that was asked for, below which the report is about something else."""
_ENOUGH_WORDS = 0.45
_ENOUGH_PASTED = 0.12
_PARAPHRASE = 0.6
"""The default text tower's cosine from which two texts are taken to say the same."""


@dataclass(frozen=True)
class Candidate:
    study_id: str
    report: Report
    reading: Reading
    sparse: float | None
    """The inner product, or None where the sparse search did not return it."""
    dense: float | None
    """The cosine, likewise."""


@dataclass(frozen=True)
class Ranked:
    study_id: str
    score: float
    matches: tuple[Match, ...]


@dataclass(frozen=True)
class _Plan:
    """What is the same for every candidate."""

    query: Query
    idf: Mapping[str, float]
    strict: bool
    """A few findings and little else: a report that contradicts one of them is no match."""
    wordiness: float
    """From 0 for a query that the findings account for, to 1 for prose."""
    dense_floor: float


def rank_reports(query: Query, weights: Mapping[int, float], candidates: Sequence[Candidate]) -> list[Ranked]:
    plan = _plan(query, weights, candidates)
    ranked = [hit for candidate in candidates if (hit := _rank(plan, candidate))]
    return sorted(ranked, key=lambda hit: (-hit.score, hit.study_id))


def _plan(query: Query, weights: Mapping[int, float], candidates: Sequence[Candidate]) -> _Plan:
    findings = sum(bool(ask.base) for ask in query.asks)
    words = sum(ask.clause.kind == "words" for ask in query.asks)
    wordiness = 1.0 if query.pasted else min(1.0, words / (findings + 1.5) * 0.8 + max(findings - 2, 0) * 0.15)
    return _Plan(
        query=query,
        idf={term: weights.get(term_id(term), 0.0) for term in query.terms},
        strict=not query.pasted and findings <= 3 and words <= 1,
        wordiness=wordiness if findings else 1.0,
        dense_floor=min((candidate.dense for candidate in candidates if candidate.dense is not None), default=0.0),
    )


def _rank(plan: _Plan, candidate: Candidate) -> Ranked | None:
    reading = candidate.reading
    if not plan.query.pasted and any(_breaks(ask, candidate) for ask in plan.query.asks):
        return None
    fits = [(ask, _fit(plan, ask, candidate)) for ask in plan.query.asks]
    groups = _best_alternatives(fits)
    if plan.strict and any(fit.contradicted for _, fit in groups):
        return None
    shared = {term: weight for term, weight in plan.idf.items() if term in reading.terms}
    total = sum(plan.idf.values()) or 1.0
    if not _really_matches(plan, groups, sum(shared.values()) / total, candidate.dense):
        return None
    lexical = sum(weight * reading.terms[term] for term, weight in shared.items()) / total
    asked = sum(_weight(ask) * fit.score for ask, fit in groups) / (sum(_weight(ask) for ask, _ in groups) or 1.0)
    dense = max(plan.dense_floor - 0.05 if candidate.dense is None else candidate.dense, 0.0)
    terse = 0.88 * asked + 0.06 * min(lexical / 1.5, 1.0) + 0.06 * dense
    prose = 0.2 * asked + 0.68 * min(lexical / 1.5, 1.0) + 0.12 * dense
    score = (1 - plan.wordiness) * terse + plan.wordiness * prose
    return Ranked(candidate.study_id, min(round(score, 5), 1.0), _matches(plan, candidate, fits, shared))


def _breaks(ask: Ask, candidate: Candidate) -> bool:
    """A quoted phrase that the report lacks, or something excluded that it has."""
    if ask.clause.kind == "phrase":
        return bool(_phrase_matches(ask, candidate)) != ask.clause.wanted
    if ask.clause.wanted:
        return False
    if ask.base:
        return affirmed(ask, candidate.reading)
    return all(term.removeprefix(NEGATED) in candidate.reading.terms for term in ask.terms)


def _phrase_matches(ask: Ask, candidate: Candidate) -> list[Match]:
    found = Locator(candidate.report, candidate.reading).phrase(ask.clause.label_en)
    holds_negation = ask.clause.wanted and any(term.startswith(NEGATED) for term in ask.terms)
    return [match for match in found if holds_negation or match.assertion != "absent"]


def _fit(plan: _Plan, ask: Ask, candidate: Candidate) -> Fit:
    reading, clause = candidate.reading, ask.clause
    if clause.kind == "normal":
        return fit_normal(ask, reading)
    if clause.kind == "phrase":
        found = _phrase_matches(ask, candidate)
        return Fit(max((SECTION_WEIGHT[m.section] * (ASSERTION_WEIGHT[m.assertion] or 1) for m in found), default=0))
    if clause.kind == "words":
        total = sum(plan.idf.get(term, 0.0) for term in ask.terms) or 1.0
        met = sum(plan.idf.get(term, 0.0) * min(reading.terms.get(term, 0.0), 1.0) for term in ask.terms)
        denied = clause.wanted and not met and all(NEGATED + term in reading.terms for term in ask.terms)
        return Fit(met / total, contradicted=denied and len(plan.query.asks) == 1)
    if clause.wanted:
        return fit_finding(ask, reading)
    denied_in = denials(ask, reading)
    return Fit(float(bool(denied_in)), denied_in)


def _best_alternatives(fits: list[tuple[Ask, Fit]]) -> list[tuple[Ask, Fit]]:
    groups: list[tuple[Ask, Fit]] = []
    for ask, fit in fits:
        if ask.alternative and ask.clause.wanted and groups and groups[-1][0].clause.wanted:
            groups[-1] = max(groups[-1], (ask, fit), key=lambda pair: (pair[1].score, not pair[1].contradicted))
        else:
            groups.append((ask, fit))
    return groups


def _weight(ask: Ask) -> float:
    if not ask.clause.wanted:
        return 0.1
    return 1.0 if ask.base else min(0.4 * len(ask.terms), 1.0) or 1.0


def _really_matches(plan: _Plan, groups: list[tuple[Ask, Fit]], coverage: float, dense: float | None) -> bool:
    wanted = [(ask, fit) for ask, fit in groups if ask.clause.wanted] or groups
    if any(fit.score >= _ENOUGH_ASKED for ask, fit in wanted if ask.clause.kind != "words"):
        return True
    paraphrase = dense is not None and dense >= _PARAPHRASE
    if plan.query.pasted:
        return paraphrase or coverage >= _ENOUGH_PASTED
    if all(ask.base for ask, _ in wanted) and wanted:
        # The lexicon knew every word, and the report has none of it: only a close paraphrase can be a match.
        return dense is not None and dense >= _PARAPHRASE + 0.15
    return paraphrase or coverage >= _ENOUGH_WORDS * (1.0 if plan.strict else 0.6)


def _matches(
    plan: _Plan, candidate: Candidate, fits: list[tuple[Ask, Fit]], shared: Mapping[str, float]
) -> tuple[Match, ...]:
    findings: list[Finding] = [finding for _, fit in fits for finding in fit.findings]
    findings.sort(key=lambda finding: finding.assertion == "absent")
    matches = [Match(f.start, f.end, f.section, f.assertion, f.concept) for f in findings[:MAX_MATCHES]]
    for ask, _ in fits:
        matches += _phrase_matches(ask, candidate)[:MAX_MATCHES] if ask.clause.kind == "phrase" else []
    free = {term for ask, fit in fits if ask.clause.kind == "words" or not fit.findings for term in ask.terms}
    terms = sorted((term for term in shared if term in free or not matches), key=lambda term: -shared[term])
    if terms and len(matches) < MAX_MATCHES:
        matches += Locator(candidate.report, candidate.reading).terms(terms[: MAX_MATCHES - len(matches)])
    return _without_overlaps(matches)


def _without_overlaps(matches: list[Match]) -> tuple[Match, ...]:
    kept: list[Match] = []
    for match in sorted(matches, key=lambda match: (match.start, -match.end)):
        if not kept or match.start >= kept[-1].end:
            kept.append(match)
        elif match.end > kept[-1].end and match.assertion == kept[-1].assertion:
            kept[-1] = replace(kept[-1], end=match.end)
    return tuple(kept)
