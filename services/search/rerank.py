"""Reranks reports by one score of findings, terms and dense similarity, and drops those that do not really match."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from encoders.language.finding_keys import abnormalities
from encoders.language.query_evidence import Evidence, Group
from encoders.sparse import feature_id, idf, term_id
from schemas.records.findings import ExpandedClause, ExtractedFindings, MatchedSpan, ParsedQuery
from schemas.records.study import Report

_TERSE = (0.85, 0.04, 0.06, 0.05)
_PROSE = (0.15, 0.27, 0.38, 0.2)
"""The shares of findings, terms, wording and dense similarity: where the lexicon knew every word, and for prose."""
_FULL_BM25 = 1.5
"""A report that has every term scores about this, for each unit of IDF."""
_MAX_PASTED_CLAUSES = 12
"""Comparing findings is most of the time that ranking takes."""
_USUAL_TERMS, _BREVITY = 55, 0.35
_NARRATED = 0.7
"""A query with this much prose is a sentence, such as a caption, more than a list of conditions."""
_DOUBT = 0.2
_ENOUGH_FIT = 0.2
_ENOUGH_WORDS = 0.45
_ENOUGH_PROSE = 0.1
_PARAPHRASE = 0.6
"""The default text tower's cosine from which two texts are taken to say the same."""


@dataclass(frozen=True)
class Ranked:
    study_id: str
    score: float
    matches: tuple[MatchedSpan, ...]


@dataclass(frozen=True)
class _Candidate:
    """The evidence in one report, which does not depend on the other candidates."""

    findings: ExtractedFindings
    evidence: Evidence
    groups: list[Group]
    matches: tuple[MatchedSpan, ...]


class Reranker:
    """Each candidate is compared with the query as it is added, which is most of the work. Then all are ranked."""

    def __init__(self, query: ParsedQuery, weights: Mapping[int, float]) -> None:
        wanted = sum(bool(clause.base) and clause.stated.wanted for clause in query.clauses)
        words = sum(clause.stated.kind == "words" for clause in query.clauses)
        self._query, self._clauses = query, _weighted_clauses(query, weights)
        self._idfs = {term: weights.get(term_id(term), 0.0) for term in query.terms}
        self._shares = [
            (1 - query.prose) * one + query.prose * other for one, other in zip(_TERSE, _PROSE, strict=True)
        ]
        self._strict = not query.pasted and wanted <= 3 and words <= (2 if query.prose < _NARRATED else 1)
        """A few findings and little else: a report that contradicts one of them is no match."""
        self._document_frequency = Counter[str]()
        self._candidates: dict[str, _Candidate] = {}
        self.seen: set[str] = set()

    def add(self, study_id: str, report: Report, findings: ExtractedFindings) -> None:
        evidence = Evidence(self._query, self._idfs, report, findings)
        self.seen.add(study_id)
        self._document_frequency.update(evidence.wording)
        if evidence.breaks_a_condition():
            return
        groups = evidence.groups(self._clauses)
        if not (self._strict and any(group.fit.contradicted for group in groups)):
            self._candidates[study_id] = _Candidate(findings, evidence, groups, evidence.matches(groups))

    def admits(self, study_id: str) -> bool:
        """Whether an added report keeps the query's conditions, be it a match or not."""
        return study_id in self._candidates

    def ranked(self, cosines: Mapping[str, float]) -> list[Ranked]:
        """`cosines` are of the candidates that the dense search returned. The others are below all of those."""
        rarity = {words: idf(self._document_frequency[words], len(self.seen)) for words in self._query.wording}
        total, unlisted = sum(rarity.values()), min(cosines.values(), default=0.0) - 0.05
        hits = []
        for study_id, candidate in self._candidates.items():
            if self._really_matches(candidate, cosines.get(study_id, 0.0)):
                wording = sum(rarity[words] / total for words in candidate.evidence.wording)
                score = self._score(candidate, wording, cosines.get(study_id, unlisted))
                hits.append(Ranked(study_id, score, candidate.matches))
        return sorted(hits, key=lambda hit: (-hit.score, hit.study_id))

    def _score(self, candidate: _Candidate, wording: float, dense: float) -> float:
        groups = candidate.groups
        agreement = sum(group.weight * group.fit.score for group in groups) / (
            sum(group.weight for group in groups) or 1.0
        )
        # A report that says the opposite has nearly the same words, so words count less where the findings disagree.
        trust = 1 - _DOUBT * (1 - agreement) if groups else 1.0
        trust *= _brevity(candidate.findings)
        parts = (agreement, trust * candidate.evidence.bm25 / _FULL_BM25, trust * wording, dense)
        return round(sum(share * min(max(part, 0.0), 1.0) for share, part in zip(self._shares, parts, strict=True)), 5)

    def _really_matches(self, candidate: _Candidate, dense: float) -> bool:
        wanted = [group for group in candidate.groups if group.clause.stated.wanted] or candidate.groups
        fits = (group.fit for group in wanted if group.clause.stated.kind != "words")
        if any(fit.possible or fit.score >= _ENOUGH_FIT for fit in fits):
            return True
        coverage = candidate.evidence.coverage
        if self._query.pasted:
            return dense >= _PARAPHRASE or coverage >= _ENOUGH_PROSE
        if wanted and self._query.prose < 0.5 and all(group.clause.base for group in wanted):
            # The lexicon knew every word of the query. Only wording that it does not know can still be a match.
            return dense >= _PARAPHRASE + (0.25 if abnormalities(candidate.findings) else 0.1)
        return dense >= _PARAPHRASE or coverage >= _ENOUGH_WORDS * (1.0 if self._strict else 0.6)


def _weighted_clauses(query: ParsedQuery, weights: Mapping[int, float]) -> list[tuple[ExpandedClause, float]]:
    clauses = [(clause, _clause_weight(clause, query, weights)) for clause in query.clauses]
    if not query.pasted:
        return clauses
    rarest = sorted((pair for pair in clauses if pair[1]), key=lambda pair: -pair[1])[:_MAX_PASTED_CLAUSES]
    return sorted(rarest, key=lambda pair: pair[0].stated.start)


def _clause_weight(clause: ExpandedClause, query: ParsedQuery, weights: Mapping[int, float]) -> float:
    """In a pasted report the rare findings make the case. In a query, everything was asked for on purpose."""
    if not clause.stated.wanted:
        return 0.03 if query.pasted else 0.1
    if query.pasted:
        return weights.get(feature_id(clause.base), 0.0)
    return min(0.5 * len(clause.terms), 1.0) if clause.stated.kind == "words" else 1.0


def _brevity(findings: ExtractedFindings) -> float:
    """A long report shares words with any text by chance, more often than BM25 allows for."""
    return math.pow(_USUAL_TERMS / (len(findings.terms) + 10), _BREVITY)
