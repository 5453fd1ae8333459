"""The ranges that a query sets for a size, an uptake or a percentage: "over 8 mm", "SUV 2.5 or more", "50-69%"."""

import re
from dataclasses import replace

from encoders.language.mentions import MEASURE_NAMES, Mention
from encoders.language.tokens import Token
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
_DENIED = {"over": "at most", "under": "at least"}
"""As in "not exceeding 1 cm"."""
_SEVERITIES = ("mild", "moderate", "severe")
_REACHES = {"over": (1, 2), "at least": (0, 1, 2), "under": (-2, -1), "at most": (-2, -1, 0)}
_REACHES_AFTER = {"or more": _REACHES["at least"], "or less": _REACHES["at most"]}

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
        if token.stance == "absent" != mention.head.stance:
            bounds = {_DENIED.get(name, name) for name in bounds}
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


def with_severities_listed(sentence: list[Token]) -> list[Token]:
    """ "At least moderate" and 中度以上 name the moderate and the severe."""
    listed: list[Token] = []
    for index, token in enumerate(sentence):
        steps = [step for other in sentence[index - 1 : index] for step in _REACHES.get(other.name, ())]
        steps += [step for other in sentence[index + 1 : index + 2] for step in _REACHES_AFTER.get(other.name, ())]
        if token.kind == "severity" and token.name in _SEVERITIES and steps:
            names = [name for at, name in enumerate(_SEVERITIES) if at - _SEVERITIES.index(token.name) in steps]
            listed += [replace(token, name=name, text=name) for name in names] or [token]
        else:
            listed.append(token)
    return listed
