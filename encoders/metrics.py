"""Retrieval metrics, their uncertainty, and what counts as a regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

DEPTH = 10
"""How far down a ranking is judged: a first page."""
_RESAMPLES = 4000
_SLIGHT, _GROSS = 0.03, 0.25
_FEWEST_TO_RESAMPLE = 3


@dataclass(frozen=True)
class Outcome:
    """What one query found."""

    places: tuple[int, ...]
    """Where right answers stood, counted from 1, in order."""
    wanted: int = 1
    """How many right answers make a full result."""

    def recall(self, k: int) -> float:
        return min(sum(place <= k for place in self.places) / min(self.wanted, k), 1.0)

    @property
    def reciprocal_rank(self) -> float:
        return 1 / self.places[0] if self.places else 0.0


def outcome(right: Sequence[bool], wanted: int = 1) -> Outcome:
    return Outcome(tuple(place for place, is_right in enumerate(right[:DEPTH], 1) if is_right), wanted)


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float


def estimate(values: Sequence[float], confidence: float = 0.95) -> Estimate:
    """A mean with its percentile bootstrap interval. The seed is fixed, so equal data give equal verdicts."""
    means = np.random.default_rng(0).choice(np.asarray(values, float), (_RESAMPLES, len(values))).mean(axis=1)
    low, high = np.quantile(means, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Estimate(float(np.mean(values)), float(low), float(high))


def share(values: Sequence[float]) -> Estimate:
    """A mean of values from 0 to 1 with Wilson's 95% interval, which has a width even where all of them agree.

    No such values vary more than zeros and ones do, so for reciprocal ranks it errs on the wide side.
    """
    mean, pull = float(np.mean(values)), 1.96**2 / len(values)
    centre, reach = (mean + pull / 2) / (1 + pull), (pull * mean * (1 - mean) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(mean, max(centre - reach, 0.0), min(centre + reach, 1.0))


def change(before: Sequence[float], after: Sequence[float], among: int = 1) -> Estimate:
    """Query by query, so that hard and easy queries cancel. Its upper end is a one-sided 95% bound.

    `among` so many such comparisons, one would seem sure by chance; so they share the 5% (Bonferroni).
    """
    return estimate([new - old for old, new in zip(before, after, strict=True)], 1 - 0.1 / among)


def is_regression(difference: Estimate, queries: int, overall: bool) -> bool:
    """A fall that chance does not explain; or, over all queries, one too large to risk however few they are."""
    sure = queries >= _FEWEST_TO_RESAMPLE and difference.high < 0 and difference.mean <= -_SLIGHT
    return sure or (overall and difference.mean <= -_GROSS)


def best_threshold(matched: np.ndarray, unmatched: np.ndarray) -> float:
    """The similarity at which the share of matched pairs above it most exceeds that of unmatched ones (Youden's J)."""
    cuts = np.sort(matched)
    gain = np.searchsorted(np.sort(unmatched), cuts) / len(unmatched) - np.searchsorted(cuts, cuts) / len(cuts)
    return float(cuts[np.argmax(gain)])
