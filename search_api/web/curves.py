"""The geometry of a lesion's curves, in per cent of their plot. `templates/lesion_parts.html` draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from schemas.api.lesions import Lesion, LesionPoint
from schemas.records.findings import scale_of

_MARGIN, _LABEL_WIDTH = 7, 19


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    figure: str
    point: LesionPoint
    is_labelled: bool
    """It is far enough from the last labelled one."""


@dataclass(frozen=True)
class Curve:
    scale: str
    """Such as `BI-RADS`. Empty for size."""
    ticks: list[str]
    """From the top down."""
    dots: list[Dot]


def _curve(scale: str, ticks: list[str], values: Sequence[tuple[LesionPoint, float, str]]) -> list[Curve]:
    """Each value is a share of the plot's height. It takes two days to make a curve."""
    days = [point.study_date.toordinal() for point, _, _ in values if point.study_date]
    if not days or (span := days[-1] - days[0]) == 0:
        return []
    dots, free_from = [], 0.0
    for point, height, figure in values:
        if point.study_date:
            x = _MARGIN + (100 - 2 * _MARGIN) * (point.study_date.toordinal() - days[0]) / span
            dots.append(Dot(x, 100 - 100 * height, figure, point, x >= free_from))
            free_from = x + _LABEL_WIDTH if x >= free_from else free_from
    return [Curve(scale, ticks, dots)]


def _of_size(points: Sequence[LesionPoint]) -> list[Curve]:
    """From zero, so that a change within measurement error looks as small as it is."""
    sizes = [(point, point.size_mm or 0) for point in points if point.size_mm or point.resolved]
    top = 10 * math.floor(max((size for _, size in sizes), default=0) * 1.15 / 10 + 1)
    values = [(point, size / top, f"{size:g}") for point, size in sizes]
    return _curve("", [str(top), str(top // 2), "0"], values) if any(size for _, size in sizes) else []


def _of_scale(points: Sequence[LesionPoint], scale: str) -> list[Curve]:
    given = [(point, [each for each in point.categories if scale_of(each) == scale]) for point in points]
    steps = [(point, own[-1].rpartition(" ")[2]) for point, own in given if own]
    levels = ["", *sorted({step for _, step in steps}), ""]
    return _curve(scale, levels[::-1], [(point, levels.index(step) / (len(levels) - 1), step) for point, step in steps])


def curves(lesion: Lesion) -> list[Curve]:
    scales = dict.fromkeys(scale_of(each) for point in lesion.points for each in point.categories)
    return _of_size(lesion.points) + [curve for scale in scales for curve in _of_scale(lesion.points, scale)]
