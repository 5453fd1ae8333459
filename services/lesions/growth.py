"""How a lesion's size changed. Pure functions."""

import math
from collections.abc import Sequence
from itertools import groupby

from schemas.api.lesions import Verdict
from schemas.records.lesions import MEASUREMENT_ERROR_MM, Change, Point

_ROUND = frozenset({"lesion", "nodule", "lymphadenopathy", "calculus", "abscess"})
"""The size of an effusion or of an aneurysm says little of its volume."""


def _fairest(change: Change) -> tuple[bool, float]:
    """Of several measurements on a day, that of the same modality counts, or else the one that shows least change."""
    return change.earlier.modality != change.later.modality, abs(change.mm)


def changes_to(points: Sequence[Point], later: Point) -> list[Change]:
    """From each earlier day on which the lesion was measured, oldest first."""
    if not (later.day and (to_mm := later.sighting.size_mm)):
        return []
    changes = (
        Change(each, later, (later.day - each.day).days, from_mm, to_mm)
        for each in points
        if each.day and each.day < later.day and (from_mm := each.sighting.size_mm)
    )
    return [min(of_day, key=_fairest) for _, of_day in groupby(changes, lambda change: change.days)]


def overall(points: Sequence[Point]) -> Change | None:
    """From the first measurement to the last."""
    changes = [since[0] for point in points if (since := changes_to(points, point))]
    return min(changes, key=lambda change: (-change.days, _fairest(change)), default=None)


def verdict(change: Change) -> Verdict:
    return "within_error" if abs(change.mm) < MEASUREMENT_ERROR_MM else "grew" if change.mm > 0 else "shrank"


def doubling_days(change: Change) -> int | None:
    """The volume doubling time of a sphere that grows exponentially."""
    if verdict(change) != "grew" or _ROUND.isdisjoint(change.later.sighting.kinds):
        return None
    return max(1, round(change.days * math.log(2) / (3 * math.log(change.to_mm / change.from_mm))))
