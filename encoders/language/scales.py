"""Scales such as BI-RADS, Bosniak and TNM: how they are spelt, and the order of their categories."""

import re
from collections.abc import Iterable

from schemas.records.findings import scale_of

_RADS = ("0", "1", "2", "3", "4", "4A", "4B", "4C", "4X", "5", "6")
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5", "vi": "6"}
_NUMERALS = str.maketrans("ⅠⅡⅢⅣⅤⅥⅰⅱⅲⅳⅴⅵ一二三四五六", "123456" * 3)
_SHORT = {"tr": "TI-RADS", "lr": "LI-RADS"}
_NAMED = {
    "bosniak": "Bosniak",
    "fazekas": "Fazekas",
    "deauville": "Deauville",
    "多维尔": "Deauville",
    "salter-harris": "Salter-Harris",
    "salter harris": "Salter-Harris",
    "kellgren-lawrence": "Kellgren-Lawrence",
    "kellgren lawrence": "Kellgren-Lawrence",
    "modic": "Modic",
    "pfirrmann": "Pfirrmann",
    "schatzker": "Schatzker",
    "grade": "Grade",
    "type": "Type",
    "stage": "Stage",
}
_BY_SUFFIX = {"度": "Grade", "°": "Grade", "级": "Grade", "型": "Type", "期": "Stage"}
_STEPS = {
    "Bosniak": ("1", "2", "2F", "3", "4"),
    "T": ("0", "1", "1A", "1B", "1C", "2", "2A", "2B", "2C", "3", "3A", "3B", "3C", "3D", "4", "4A", "4B"),
}
_OTHER_STEPS = tuple(number + letter for number in "0123456" for letter in ("", "A", "B", "C"))

SYSTEM = r"(?:bi|c-?ti|eu-?ti|k-?ti|acr-?ti|ti|lung|li|pi|o|cad|vi|ni|c|co|node|bone)[- ]?rads"
_GRADE = r"(?:(?:[0-6ⅠⅡⅢⅣⅤⅥⅰⅱⅲⅳⅴⅵ]|iv|vi?|i{1,3})(?:[abcfx](?![a-z]))?)"
_ENDS = r"(?![a-z\d]|\.\d| ?(?:[cm]m\b|%))"
_TO = r"[类级分度型°]? ?(?:[-~/至到或]|to|or) ?(?:tr|lr-?)?"
_BETWEEN = (
    r"(?:[-\s:(®,=]{1,3}|v(?:ersion)? ?(?:20\d\d|\d\.\d|[12](?=\D))|20\d\d|\)"
    r"|us|mri?|final|overall|assessment|category|cat\.?"
    r"|classification|class|score|scale|grade|type|code|of|is|分级|分类|分型|评分|类别|标准|为){0,8}"
)
_AT_LEAST = r"(?:≥|>=|≤|<=|[<>]|大于等于|小于等于|大于|小于|at least|at most|over|above|under|below)"
_NAMES = "|".join(_NAMED)
SCALE = (
    rf"(?:(?:{SYSTEM}|{_NAMES}){_BETWEEN}(?:{_AT_LEAST} ?)?(?:tr|lr)?-? ?|(?:tr|lr)-?(?=[1-5])|lr-(?=m\b|tiv\b))"
    rf"(?:{_GRADE}|(?<=lr-)(?:m|tiv))(?:{_TO}{_GRADE})?s?{_ENDS} ?[类级分型度期]?"
    rf"|(?:(?:[ⅠⅡⅢⅣⅤⅥⅰⅱⅲⅳⅴⅵ]|iv|i{{1,3}})[abc]?(?:{_TO}{_GRADE})? ?[度°级型期]"
    rf"|[1-4](?:{_TO}{_GRADE})?[级型]|[1-4一二三四]度)"
)
"""One category, or a range of them."""
TNM = (
    r"(?:y?[cpr]|mr)?t(?:[0-4][a-d]?|is|x)[ ,]{0,2}[cp]?n[0-3x][a-c]?(?:[ ,]{0,2}[cp]?m[01x][a-c]?)?(?![a-z\d])"
    r"|(?:y?[cp]|mr|(?:t[- ])?stage:? ?|分期[:为]?)t[0-4][a-d]?(?![a-z\d])|t[1-4][a-d]?期|t[1-4][abc](?![a-z\d])"
    r"|t[34](?= (?:tumou?r|cancer|disease|(?:rect|colon|lung)[a-z]* (?:cancer|carcinoma|tumou?r)))"
    r"|n[0-3][a-c]?(?![a-z\d])|m[01][a-c]?(?= disease|期)|m0(?![a-z\d])"
)
_PARTS = re.compile(
    rf"(?:(?P<system>{SYSTEM}|{_NAMES}){_BETWEEN})?(?P<bound>{_AT_LEAST})? ?(?P<short>tr|lr)?-? ?"
    rf"(?P<first>{_GRADE}|m|tiv|[一二三四])(?:{_TO}(?P<last>{_GRADE}))?s? ?(?P<suffix>[类级分型度期°])?"
)


def categories(written: str) -> list[str]:
    """The categories that a match of `SCALE` or `TNM` names, in order: `PI-RADS 4` and `PI-RADS 5` for PI-RADS 4-5."""
    parts = _PARTS.fullmatch(written.strip())
    if not parts or not (parts["system"] or parts["short"] or parts["suffix"]):
        return [
            f"{scale.upper()}{step.upper()}"
            for scale, step in re.findall(r"([tnm])([0-4][a-d]?(?![nm]\d[a-d]\d)|is|x)", written)
        ]
    scale = _scale(parts["system"] or "", parts["short"] or "", parts["suffix"] or "")
    first, last = (f"{scale} {_step(step)}" for step in (parts["first"], parts["last"] or parts["first"]))
    if "/" in written and last == f"{scale} 5" and scale != "BI-RADS":
        # PI-RADS 3/5 is 3 out of 5.
        return [first]
    if bound := parts["bound"]:
        upward = bound in ("≥", ">=", ">", "大于等于", "大于", "at least", "over", "above")
        return beyond(
            first, upward=upward, strict=bound in (">", "<", "大于", "小于", "over", "above", "under", "below")
        )
    between = [name for name in beyond(first, upward=True) if name in beyond(last, upward=False)]
    return [first] if first == last else [n for n in between if n in (first, last) or n[-1].isdigit()] or [first, last]


def _scale(system: str, short: str, suffix: str) -> str:
    if not system:
        return _SHORT.get(short) or _BY_SUFFIX.get(suffix, "Grade")
    if system in _NAMED:
        return _NAMED[system]
    organ = system.removesuffix("rads").strip("- ")
    organ = "ti" if organ.endswith("ti") else organ
    return f"{organ.title() if len(organ) > 3 else organ.upper()}-RADS"


def _step(written: str) -> str:
    number = written.rstrip("abcfx")
    return (_ROMAN.get(number, number.translate(_NUMERALS)) + written[len(number) :]).upper()


def lineage(category: str) -> list[str]:
    """BI-RADS 4A is also a BI-RADS 4. Bosniak 2F is a class of its own."""
    return [category, category[:-1]] if re.search(r"\d[A-DX]$", category) else [category]


def beyond(category: str, *, upward: bool, strict: bool = False) -> list[str]:
    """The categories from this one up, or down. "Incomplete", which is 0 on the RADS, is on neither side."""
    scale = scale_of(category)
    steps = _STEPS.get(scale, _RADS[1:] if scale.endswith("RADS") and scale != "CAD-RADS" else _OTHER_STEPS)
    steps = tuple(step for step in steps if step[0] != "6" or scale == "BI-RADS" or not scale.endswith("RADS"))
    names = [f"{scale} {step}" if " " in category else scale + step for step in steps]
    own = [index for index, name in enumerate(names) if category in lineage(name)]
    if not own:
        return [category]
    chosen = names[own[-1] + 1 if strict else own[0] :] if upward else names[: own[0] if strict else own[-1] + 1]
    # Up to 4A leaves out 4, under which 4B would count.
    split = {name[:-1] for name in names if name not in chosen and len(lineage(name)) > 1}
    # Nothing is over the highest category, so no report has this name.
    return [name for name in chosen if name not in split] or [category + ("+" if upward else "-")]


def label(names: Iterable[str]) -> str:
    """Such as `PI-RADS 4/5`, or `T3, N1`."""
    names = list(names)
    steps: dict[str, list[str]] = {}
    for name in names:
        if not any(outer in names for outer in lineage(name)[1:]):
            steps.setdefault(scale_of(name), []).append(name)
    return ", ".join("/".join([first, *(name.rpartition(" ")[2] for name in rest)]) for first, *rest in steps.values())
