"""The ranges that a query sets for a size, an uptake or a percentage: "over 8 mm", "SUV 2.5 or more", "50-69%"."""

import re

from encoders.language.mentions import MEASURE_NAMES, Mention
from encoders.language.words import millimetres, numbers

_ABOUT = {"size": 0.2, "suv": 0.1, "percent": 0.0}
"""A bare value asks for one within this share of it."""
_STEP = 0.01
"""Values are given to a tenth at most, so a hundredth makes a bound strict."""
_WITHIN_SUV = {
    "at least": r">=|≥|at least",
    "at most": r"<=|≤|at most|up to",
    "over": r">(?!=)|over|above|(?:greater|more) than|大于|超过",
    "under": r"<(?!=)|under|below|less than|小于",
}

Limits = tuple[float | None, float | None]


def limits_of(mention: Mention) -> dict[str, Limits]:
    """By the measure's name. Both ends are included."""
    limits: dict[str, Limits] = {}
    said = sorted((t for t in mention.attributes if t.kind in (*MEASURE_NAMES, "bound")), key=lambda t: t.start)
    for index, token in enumerate(said):
        if token.kind == "bound":
            continue
        low, high = limits.get(MEASURE_NAMES[token.kind], (None, None))
        values = millimetres(token.text) if token.kind == "size" else numbers(token.text)
        bounds = {other.name for other in said[max(index - 1, 0) : index] if not other.name.startswith("or ")}
        bounds.update(other.name for other in said[index + 1 : index + 2] if other.name.startswith("or "))
        bounds.update(name for name, written in _WITHIN_SUV.items() if re.search(written, token.text))
        if {"over", "at least", "or more"} & bounds:
            low = max(values) + (_STEP if "over" in bounds else 0)
        elif {"under", "at most", "or less"} & bounds:
            high = max(values) - (_STEP if "under" in bounds else 0)
        elif len(values) == 2 and not re.search(r"(?<!ma)[x×*]|by", token.text):
            low, high = min(values), max(values)
        elif low is None and high is None:
            low, high = (round(max(values) * (1 + sign * _ABOUT[token.kind]), 2) for sign in (-1, 1))
        limits[MEASURE_NAMES[token.kind]] = low, high
    return limits
