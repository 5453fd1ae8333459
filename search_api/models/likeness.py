"""How alike a model finds the images and the reports of a few hundred studies, worked out exactly, with no index."""

from collections.abc import Sequence

import numpy as np

from ingest import space
from ingest.examples import Example
from ingest.site import Site
from schemas.model import ModelSpec
from search_api import probes
from search_api.fusion import Scored, through_pairs
from search_api.planning import SEEDS, typical
from stores.index.rows import Side, Vector


def _asked(example: Example, side: Side) -> Vector:
    """One image, as a reader would upload it; or the passage that has the impression."""
    place = example.study.cover if side == "images" else 0
    return example.vectors[side][place : place + 1]


def _nearest_rows(queries: Sequence[Vector], studies: Sequence[Vector]) -> np.ndarray:
    """As a search scores: the mean, over a query's vectors, of the product with a study's nearest row."""
    rows, starts = np.concatenate(studies), np.cumsum([0, *map(len, studies[:-1])])
    return np.array([np.maximum.reduceat(query @ rows.T, starts, axis=1).mean(axis=0) for query in queries])


def _through_pairs(gallery: Sequence[Example], bridge: Sequence[Example], source: Side, target: Side) -> np.ndarray:
    near = _nearest_rows([_asked(each, source) for each in gallery], [each.vectors[source] for each in bridge])
    leads = [typical(list(each.vectors[target]), target)[None] for each in bridge]
    onward = _nearest_rows(leads, [each.vectors[target] for each in gallery])
    likeness = np.zeros((len(gallery), len(gallery)))
    for row, scores in zip(likeness, near, strict=True):
        votes = [
            (float(scores[seed]), [Scored(str(place), "", float(score)) for place, score in enumerate(onward[seed])])
            for seed in np.argsort(-scores)[:SEEDS]
            if scores[seed] > 0
        ]
        for hit in through_pairs([], votes):
            row[int(hit.study_id)] = hit.score
    return likeness


def likeness(
    site: Site, spec: ModelSpec, gallery: Sequence[Example], bridge: Sequence[Example], source: Side
) -> np.ndarray:
    """A row for each study's `source` side as the query, and a column for each study's other side.

    Towers that share no space go through the pairs of `bridge`, which must hold none of the gallery's patients.
    """
    target: Side = "reports" if source == "images" else "images"
    if not spec.aligned:
        return _through_pairs(gallery, bridge, source, target)
    reports = (each.study.report if source == "reports" else None for each in gallery)
    words = [probes.as_query(site, report) if report else None for report in reports]
    queries = [
        space.queries(site, spec, source, target, _asked(each, source), query)
        for each, query in zip(gallery, words, strict=True)
    ]
    return _nearest_rows(
        queries, [space.rows(site, spec, target, each.vectors[target], each.reading) for each in gallery]
    )


def matched_and_not(gallery: Sequence[Example], matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.diag(matrix), matrix[~same_reports(gallery)]


def agreements(site: Site, spec: ModelSpec, gallery: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """A trained model's similarity of whole studies: for each matched pair, and for a few unmatched ones of each."""
    heads = site.tools.heads(spec, site.objects)
    assert heads
    others = [
        (one, gallery[place - shift]) for place, one in enumerate(gallery) for shift in range(1, min(len(gallery), 6))
    ]
    matched, unmatched = (
        np.array([heads.similarity(one.vectors["reports"], one.read, other.vectors["images"]) for one, other in pairs])
        for pairs in (zip(gallery, gallery, strict=True), (pair for pair in others if pair[0].text != pair[1].text))
    )
    return matched, unmatched


def same_reports(gallery: Sequence[Example]) -> np.ndarray:
    _, texts = np.unique([each.text for each in gallery], return_inverse=True)
    return np.asarray(texts[:, None] == texts)
