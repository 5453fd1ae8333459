"""Sparse vectors. A report's holds its BM25 term weights and its findings; a query's is later multiplied by IDF."""

import math
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from encoders.language.clause_fit import ASSERTION_WEIGHT, SECTION_WEIGHT, related_concepts
from encoders.language.finding_keys import is_normal, key, keys_of
from encoders.language.terms import NEGATED
from schemas.records import findings

_SIZE_STEPS = (3, 4, 5, 6, 8, 10, 15, 20, 30, 40, 50, 70, 100)
_BLANK = " "
"""Milvus refuses an empty vector. No term is a space, so this one matches only another blank."""


@lru_cache(maxsize=100_000)
def term_id(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace")) >> 1


def idf(df: int, total: int) -> float:
    return math.log(1 + (max(total - df, 0) + 0.5) / (df + 0.5))


def report_vector(extracted: findings.ExtractedFindings) -> dict[int, float]:
    vector = {term_id(term): weight for term, weight in extracted.terms.items()}
    for finding in extracted.findings:
        weight = SECTION_WEIGHT[finding.section] * (ASSERTION_WEIGHT[finding.assertion] or 1.0)
        for name in _finding_features(finding):
            _keep_highest(vector, name, weight)
    if is_normal(extracted):
        for site in (None, *extracted.sites):
            _keep_highest(vector, key(findings.NORMAL, site), 1.0)
    return vector or {term_id(_BLANK): 1.0}


def query_vector(query: findings.ParsedQuery) -> dict[int, float]:
    """Words that a finding accounts for count less than it does, or its synonyms would never be fetched."""
    free = {term for clause in query.clauses if not clause.base for term in clause.terms}
    vector = {
        term_id(term): (1.0 if term in free else max(query.prose, 0.12)) * (0.5 if term.startswith(NEGATED) else 1.0)
        for term in query.terms
    }
    for clause in query.clauses:
        for name, weight in _clause_features(clause):
            _keep_highest(vector, name, weight * (0.25 if query.pasted else 1.0))
    return vector or {term_id(_BLANK): 1.0}


def feature_id(name: str) -> int:
    return term_id(f"#{name}")


def _keep_highest(vector: dict[int, float], name: str, weight: float) -> None:
    index = feature_id(name)
    vector[index] = max(vector.get(index, 0.0), weight)


def _finding_features(finding: findings.Finding) -> Iterator[str]:
    concepts = (finding.concept, *finding.broader)
    if finding.concept == findings.NORMAL:
        yield from (f"{key(findings.NORMAL, site)}:said" for site in finding.sites)
    elif finding.assertion == "absent":
        for concept in {finding.concept, finding.base or finding.concept}:
            yield NEGATED + concept
            if finding.trend == "resolved":
                yield f"{concept}:resolved"
    else:
        places = list(keys_of(finding))
        yield from places
        if finding.trend:
            yield from (f"{place}:{finding.trend}" for place in places)
        size = None if finding.size_mm is None else f"size{bisect_right(_SIZE_STEPS, finding.size_mm)}"
        for attribute in filter(None, (finding.severity, size, *finding.descriptors, *finding.associated)):
            yield from (f"{concept}:{attribute}" for concept in concepts)


def _clause_features(clause: findings.ExpandedClause) -> Iterator[tuple[str, float]]:
    stated = clause.stated
    if not clause.base:
        return
    if not stated.wanted:
        yield NEGATED + clause.base, 0.5
        return
    sites = [site.name for site in clause.sites]
    if clause.base == findings.NORMAL:
        yield from ((key(findings.NORMAL, site), 2.0) for site in sites or [""])
        yield from ((f"{key(findings.NORMAL, site)}:said", 1.0) for site in sites)
        return
    places = {key(clause.base, site, side) for site in (None, *sites) for side in (None, stated.side)}
    yield from ((place, 1.0) for place in sorted(places) if place != findings.ABNORMALITY)
    yield from ((key(clause.base, outer, stated.side), 0.3) for site in clause.sites for outer in site.within[:1])
    yield from ((parent, 0.2) for parent in related_concepts(clause)[1:])
    if stated.trend:
        yield from ((f"{place}:{stated.trend}", 0.7) for place in sorted(places))
    yield from ((category, 2.0) for category in stated.categories)
    for attribute in filter(None, (stated.severity, *stated.descriptors, *_size_steps(stated))):
        yield f"{clause.base}:{attribute}", 0.7


def _size_steps(stated: findings.Clause) -> list[str]:
    if stated.min_mm is None and stated.max_mm is None:
        return []
    first, last = (bisect_right(_SIZE_STEPS, size) for size in (stated.min_mm or 0, stated.max_mm or math.inf))
    return [f"size{step}" for step in range(first, last + 1)]
