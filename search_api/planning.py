"""Which rankings a search needs: each part of the query against the sides of the archive that are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from schemas.findings import Query
from schemas.search import Match
from schemas.selection import Selection
from search_api.fusion import Scored, fuse, through_pairs
from search_api.retrieval import Retriever
from stores.index.rows import SIDES, Side, Vector
from stores.ledger import versions

_SEEDS = 5
"""How many of the best pairs lead from one side of the archive to the other."""


@dataclass(frozen=True)
class Probe:
    """One part of a query, encoded: a text, or the pictures of an upload or a stored study."""

    side: Side
    vectors: Sequence[Vector]
    query: Query | None = None


def _directly(retriever: Retriever, probe: Probe) -> list[Scored]:
    if probe.query:
        return retriever.by_words(probe.query, probe.vectors[0])
    return retriever.by_all(probe.side, probe.vectors)


def _across(retriever: Retriever, scope: Selection, probe: Probe, side: Side, direct: Sequence[Scored]) -> list[Scored]:
    """Towers that were not trained together share no space, so the way to the other side is through paired studies."""
    if retriever.version.spec.aligned:
        return retriever.by_all(side, probe.vectors)

    def paired(ranking: Sequence[Scored]) -> list[Scored]:
        shown = ((hit, retriever.rows[hit.study_id].study) for hit in ranking)
        return [hit for hit, study in shown if study.report and study.images and hit.score > 0]

    own = seeds = paired(direct)
    if len(own) < _SEEDS:
        # The filters say what to return, not what may lead there; but nothing out of scope may.
        seeds = paired(_directly(replace(retriever, selection=scope, wanted=10 * _SEEDS), probe))
    with retriever.site.ledger.read() as db:
        leads = [
            (seed.score, _typical(vectors, side))
            for seed in seeds[:_SEEDS]
            if (vectors := versions.vectors_of(db, retriever.version.id, side, seed.study_id))
        ]
    likenesses = retriever.by_each(side, [vector for _, vector in leads])
    return through_pairs(own, [(score, ranking) for (score, _), ranking in zip(leads, likenesses, strict=True)])


def _typical(vectors: Sequence[Vector], side: Side) -> Vector:
    """A report's first passage, which has its impression, or the key image most like the study's others."""
    return vectors[0 if side == "reports" else int(np.argmax(np.stack(vectors) @ np.mean(vectors, axis=0)))]


def rank(retriever: Retriever, scope: Selection, probes: Sequence[Probe], match: Match) -> list[Scored]:
    """With `both`, a side is reached across the pairs only if no part of the query is of its kind."""
    sides = SIDES if match == "both" else (match,)
    covered = {probe.side for probe in probes} if match == "both" else set()
    rankings = []
    for probe in probes:
        direct = _directly(retriever, probe)
        for side in sides:
            if side == probe.side:
                rankings.append(direct)
            elif side not in covered:
                rankings.append(_across(retriever, scope, probe, side, direct))
    return fuse(rankings)
