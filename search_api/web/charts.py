"""The geometry of a bar chart, in per cent of its plot. `templates/charts.html` draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_MOST_LABELS = 6


class Column(NamedTuple):
    label: str
    values: Sequence[float]
    """One for each series. They are stacked."""
    url: str = ""


class Rate(NamedTuple):
    label: str
    part: int
    whole: int
    url: str = ""


@dataclass(frozen=True)
class Bar:
    label: str
    figures: list[str]
    """Each value, as it is read out."""
    stack: list[tuple[float, float]]
    """The top and the height of each value's part."""
    url: str
    is_labelled: bool
    """Its label is written under the axis, which has room for only a few."""


@dataclass(frozen=True)
class Chart:
    ticks: list[str]
    """The scale, from the top down."""
    bars: list[Bar]


def _round_top(most: float) -> int:
    """The next of 2, 4, 10, 20, 40, 100 and so on, whose half is a whole number too."""
    power: int = 10 ** int(math.log10(max(most, 1)))
    return next(step * power for step in (1, 2, 4, 10) if step * power >= max(most, 2))


def _chart(columns: Sequence[Column], figures: Sequence[list[str]], unit: str = "") -> Chart:
    top = _round_top(max((sum(column.values) for column in columns), default=0))
    every, bars = math.ceil(len(columns) / _MOST_LABELS), []
    for index, (label, values, url) in enumerate(columns):
        stack = [(100 - 100 * sum(values[: n + 1]) / top, 100 * value / top) for n, value in enumerate(values)]
        bars.append(Bar(label, figures[index], stack, url, index % every == (every - 1) // 2))
    return Chart([f"{tick:,}{unit}" for tick in (top, top // 2, 0)], bars)


def chart(columns: Sequence[Column]) -> Chart:
    return _chart(columns, [[f"{value:,.0f}" for value in column.values] for column in columns])


def rate_chart(rates: Sequence[Rate]) -> Chart:
    """Shares, in per cent. A share of nothing has no bar and no link."""
    columns = [Column(r.label, [100 * r.part / r.whole], r.url) if r.whole else Column(r.label, [0]) for r in rates]
    figures = [[f"{r.part / r.whole:.1%} ({r.part:,}/{r.whole:,})" if r.whole else "—"] for r in rates]
    return _chart(columns, figures, "%")
