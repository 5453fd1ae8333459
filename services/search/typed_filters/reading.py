"""Finds the words of a typed query that are filters. Pure functions."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

from schemas.api.search import TypedFilter
from services.search.typed_filters import dates, modalities, people
from services.search.typed_filters.rules import Fields

_LONGEST_QUERY, _MOST_WORDS = 200, 14
_RULES = (*dates.RULES, *people.RULES, *modalities.RULES)
_QUOTED = re.compile(r'["“「][^"”」]*["”」]?')
_SEPARATORS = ",，;；"
_STRETCH = re.compile(rf"[^{_SEPARATORS}\s](?:[^{_SEPARATORS}]*[^{_SEPARATORS}\s])?")
_WORD = re.compile(r"[\u4e00-\u9fff]{1,2}|[a-zA-Z\d]+")
_PROSE = re.compile(r"[\n。]|[a-z]{3}\.(?:\s|$)|[:：]|\b(?:shows|demonstrates?|reveals?|presents)\b|[^显提]示", re.I)
_OTHER_EXAMINATION = re.compile(
    r"\b(?:compar|prior\b|previous|earlier|recommend|suggest|advis|occult|history|s/p|status post|ago\b)"
    r"|\bcorrelat|[对相]比(?!剂|增强)|比较|建议|既往|病史|上次|前次",
    re.IGNORECASE,
)
"""In a stretch with such a word, a modality or a period is that of another examination or event."""
_NOT_OF_THIS_STUDY = re.compile(
    r"(?:\b(?:no|not|non|without|except|excluding|than|vs|versus|after|before|since|needs?|(?:not|never) \w+"
    r"|(?:confirmed|proven) by)(?: (?:in|on|an?|the))*[ -]|[非无除较比]|不是|除了)$",
    re.IGNORECASE,
)
_LEADING = re.compile(r"(?:\b(?:in|on|of|by|from|during|among|and|the|an?|all|patients?|people) )+$|[在于]$", re.I)
_TRAILING = re.compile(
    r"(?: (?:patients?|with|showing|showed|of|for|that show|who ha(?:ve|d))\b)+|(?:患者|病人|的|显示|提示|发现)+", re.I
)


def _in_stretch(stretch: str, today: date) -> Iterator[tuple[str, int, int, Fields]]:
    is_of_another, refused, taken = bool(_OTHER_EXAMINATION.search(stretch)), set[int](), set[int]()
    for rule in _RULES:
        if is_of_another and rule.kind in ("modality", "period"):
            continue
        for match in rule.pattern.finditer(stretch):
            start, end = match.span()
            if (taken | refused) & set(range(start, end)) or not (fields := rule.fields(match, today)):
                continue
            before = stretch[:start]
            # "Than last year's CT" is refused as a whole.
            is_refused = _NOT_OF_THIS_STUDY.search(before) or len(before.rstrip("的 ")) - 1 in refused
            if is_refused or (rule.kind == "period" and re.search(r"\bfor $", before)):
                refused.update(range(start, end))
            else:
                taken.update(range(start, end))
                yield rule.kind, start, end, {name: value for name, value in fields.items() if value is not None}


def _is_bare(typed: TypedFilter, stretches: Sequence[tuple[int, str]]) -> bool:
    return (typed.start, typed.text) in stretches and not re.search(r"[^\W\d]|\+", typed.text)


def find(text: str, today: date) -> list[TypedFilter]:
    """Nothing is found in prose, which describes a case, nor inside quotation marks."""
    if len(text) > _LONGEST_QUERY:
        return []
    bare = _QUOTED.sub(lambda quoted: "," * len(quoted[0]), text)
    stretches = [(each.start(), each[0]) for each in _STRETCH.finditer(bare)]
    if _PROSE.search(bare.strip()) or any(len(_WORD.findall(stretch)) > _MOST_WORDS for _, stretch in stretches):
        return []
    found = [
        TypedFilter(kind=kind, text=stretch[start:end], start=at + start, end=at + end, filters=fields)
        for at, stretch in stretches
        for kind, start, end, fields in _in_stretch(stretch, today)
    ]
    sexes = {each.filters["sex"] for each in found if each.kind == "sex"}
    if not sexes:
        # Figures alone are an age in "women, 50-69", but not in "stenosis, 50-69".
        found = [each for each in found if not (each.kind == "age" and _is_bare(each, stretches))]
    # "Men and women" is no filter.
    return sorted((each for each in found if each.kind != "sex" or len(sexes) == 1), key=lambda each: each.start)


def stretch_around(text: str, typed: TypedFilter) -> range:
    """The places of the words between the commas on either side of a filter."""
    return next(range(*each.span()) for each in _STRETCH.finditer(text) if each.end() >= typed.end)


def blanked(text: str, found: Sequence[TypedFilter]) -> str:
    """The text with spaces for these filters and for the words that tied them in, so that offsets stay as they are."""
    kept = list(text)
    for each in found:
        leading, trailing = _LEADING.search(text, 0, each.start), _TRAILING.match(text, each.end)
        start, end = leading.start() if leading else each.start, trailing.end() if trailing else each.end
        kept[start:end] = " " * (end - start)
    idle = rf"^[\s{_SEPARATORS}]+|[\s{_SEPARATORS}]+$|(?<=[{_SEPARATORS}])[\s{_SEPARATORS}]+"
    return re.sub(idle, lambda gap: " " * len(gap[0]), "".join(kept))


def joined(rest: str, filters: Sequence[TypedFilter]) -> str:
    """A query of these words and these filters, each of which stands alone."""
    # "Under 5" was an age only after "boys".
    alone = (each.text if find(each.text, date.today()) else f"age {each.text}" for each in filters)
    return ", ".join(filter(None, [" ".join(rest.split()), *alone]))
