"""Fuses findings, terms and dense similarity into one score, and leaves out what does not really match."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from encoders.language.evidence import Evidence, Group
from encoders.language.keys import abnormalities
from encoders.sparse import feature_id, idf, term_id
from schemas.findings import Ask, Match, Query, Reading
from schemas.study import Report

_TERSE = (0.85, 0.04, 0.06, 0.05)
_PROSE = (0.15, 0.27, 0.38, 0.2)
"""The shares of findings, terms, wording and dense similarity: where the lexicon knew every word, and for prose."""
_FULL_BM25 = 1.5
"""A report that has every term scores about this, for each unit of IDF."""
_MAX_PASTED_ASKS = 12
"""Comparing findings is most of the time that ranking takes."""
_USUAL_TERMS, _BREVITY = 55, 0.35
_DOUBT = 0.2
_ENOUGH_FIT = 0.2
_ENOUGH_WORDS = 0.45
_ENOUGH_PROSE = 0.1
_PARAPHRASE = 0.6
"""The default text tower's cosine from which two texts are taken to say the same."""


@dataclass(frozen=True)
class Candidate:
    study_id: str
    report: Report
    reading: Reading
    dense: float | None
    """The cosine, or None where the dense search did not return it."""


@dataclass(frozen=True)
class Ranked:
    study_id: str
    score: float
    matches: tuple[Match, ...]


@dataclass(frozen=True)
class _Plan:
    """What is the same for every candidate."""

    query: Query
    wording: Mapping[str, float]
    """Weights that add up to 1, the higher the fewer candidates have the words."""
    asks: Sequence[tuple[Ask, float]]
    """With their weights."""
    strict: bool
    """A few findings and little else: a report that contradicts one of them is no match."""
    shares: Sequence[float]
    unlisted_dense: float
    """For a candidate that the dense search did not return, and so is below all that it did."""


def rank_reports(query: Query, weights: Mapping[int, float], candidates: Sequence[Candidate]) -> list[Ranked]:
    idfs = {term: weights.get(term_id(term), 0.0) for term in query.terms}
    evidence = [Evidence(query, idfs, candidate.report, candidate.reading) for candidate in candidates]
    plan = _plan(query, weights, candidates, evidence)
    ranked = [hit for pair in zip(candidates, evidence, strict=True) if (hit := _rank(plan, *pair))]
    return sorted(ranked, key=lambda hit: (-hit.score, hit.study_id))


def _plan(
    query: Query, weights: Mapping[int, float], candidates: Sequence[Candidate], evidence: list[Evidence]
) -> _Plan:
    findings = sum(bool(ask.base) and ask.clause.wanted for ask in query.asks)
    words = sum(ask.clause.kind == "words" for ask in query.asks)
    cosines = [candidate.dense for candidate in candidates if candidate.dense is not None]
    holders = Counter(words for one in evidence for words in one.wording)
    rarity = {words: idf(holders[words], len(evidence)) for words in query.wording}
    total = sum(rarity.values())
    return _Plan(
        query=query,
        wording={words: weight / total for words, weight in rarity.items()},
        asks=_weighted_asks(query, weights),
        strict=not query.pasted and findings <= 3 and words <= 2,
        shares=[(1 - query.prose) * terse + query.prose * prose for terse, prose in zip(_TERSE, _PROSE, strict=True)],
        unlisted_dense=min(cosines, default=0.0) - 0.05,
    )


def _weighted_asks(query: Query, weights: Mapping[int, float]) -> list[tuple[Ask, float]]:
    asks = [(ask, _ask_weight(ask, query, weights)) for ask in query.asks]
    if not query.pasted:
        return asks
    rarest = sorted((pair for pair in asks if pair[1]), key=lambda pair: -pair[1])[:_MAX_PASTED_ASKS]
    return sorted(rarest, key=lambda pair: pair[0].clause.start)


def _ask_weight(ask: Ask, query: Query, weights: Mapping[int, float]) -> float:
    """In a pasted report the rare findings make the case. In a query, everything was asked for on purpose."""
    if not ask.clause.wanted:
        return 0.03 if query.pasted else 0.1
    if query.pasted:
        return weights.get(feature_id(ask.base), 0.0)
    return min(0.5 * len(ask.terms), 1.0) if ask.clause.kind == "words" else 1.0


def _rank(plan: _Plan, candidate: Candidate, evidence: Evidence) -> Ranked | None:
    if evidence.breaks_a_condition():
        return None
    groups = evidence.groups(plan.asks)
    if plan.strict and any(group.fit.contradicted for group in groups):
        return None
    if not _really_matches(plan, candidate, groups, evidence.coverage):
        return None
    asked = sum(group.weight * group.fit.score for group in groups) / (sum(group.weight for group in groups) or 1.0)
    dense = plan.unlisted_dense if candidate.dense is None else candidate.dense
    # A twin has nearly all the same words, so words count for less where the findings disagree.
    trust = 1 - _DOUBT * (1 - asked) if groups else 1.0
    trust *= _brevity(candidate.reading)
    wording = sum(plan.wording[words] for words in evidence.wording)
    parts = (asked, trust * evidence.bm25 / _FULL_BM25, trust * wording, dense)
    score = sum(share * min(max(part, 0.0), 1.0) for share, part in zip(plan.shares, parts, strict=True))
    return Ranked(candidate.study_id, round(score, 5), evidence.matches(groups))


def _brevity(reading: Reading) -> float:
    """A long report shares words with any text by chance, more often than BM25 allows for."""
    return math.pow(_USUAL_TERMS / (len(reading.terms) + 10), _BREVITY)


def _really_matches(plan: _Plan, candidate: Candidate, groups: list[Group], coverage: float) -> bool:
    wanted = [group for group in groups if group.ask.clause.wanted] or groups
    fits = (group.fit for group in wanted if group.ask.clause.kind != "words")
    if any(fit.possible or fit.score >= _ENOUGH_FIT for fit in fits):
        return True
    dense = candidate.dense or 0.0
    if plan.query.pasted:
        return dense >= _PARAPHRASE or coverage >= _ENOUGH_PROSE
    if wanted and plan.query.prose < 0.5 and all(group.ask.base for group in wanted):
        # The lexicon knew every word of the query. Only wording that it does not know can still be a match.
        return dense >= _PARAPHRASE + (0.25 if abnormalities(candidate.reading) else 0.1)
    return dense >= _PARAPHRASE or coverage >= _ENOUGH_WORDS * (1.0 if plan.strict else 0.6)
