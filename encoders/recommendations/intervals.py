"""When a follow-up is wanted: "in 6-12 months", "annual", 半年后, 三至六个月."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NAMES = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_WORDS = {word: float(n) for n, word in enumerate(_NAMES.split(), 1)} | {"eighteen": 18, "twenty-four": 24}
_WORDS |= {"twenty": 20, "thirty": 30, "thirty-six": 36, "forty-eight": 48, "sixty": 60, "ninety": 90}
_WORDS |= {"twenty four": 24, "a few": 3, "a couple of": 2, "half a": 0.5, "half": 0.5, "a": 1, "an": 1, "半": 0.5}
_DIGITS = {digit: n for n, digit in enumerate("一二三四五六七八九", 1)} | {"两": 2}
_NUMBER = (
    r"(?<![\d.])\d{1,3}(?:\.\d|½| 1/2)?"
    rf"|\b(?:{'|'.join(sorted(filter(str.isascii, _WORDS), key=len, reverse=True))})\b"
    r"|[二三四]?十[一二三四五六七八九]?|[一二两三四五六七八九半]"
)
_UNIT = (
    r"(?:and (?:a|one)[ -]half )?(?:months?|mos?|mths?|mnths?|weeks?|wks?|years?|yrs?|days?|hours?|hrs?|fortnights?|"
    r"(?:menstrual )?cycles?)(?:ly)?(?: and a half)?(?![a-z])|(?<=\d)[mwyh](?![a-z\d/])"
    "|个半月|年半|个?月|周|个?星期|个?礼拜|个?季度|年|天|日|个?小时"
)
_SERIES = re.compile(
    rf"(?P<first>{_NUMBER})(?:(?:, ?|、)(?:{_NUMBER})){{0,8}}"
    rf"(?:,? and |, ?|、|[和及])(?:{_NUMBER})[ -]?(?P<unit>{_UNIT})"
)
_LEADS_TO_A_SERIES = re.compile(r"(?:\b(?:at|in|after) |[第于在后议])$")
_SPAN = re.compile(
    rf"(?:(?P<low>{_NUMBER})[ -]?(?P<low_unit>{_UNIT}|个)?"
    r"(?:[ -]*(?:-|to|or|(?<=\d )and(?= \d)|至|到|或)[ -]*|(?<=[一二两三])(?=[两二三四][^十])))?"
    rf"(?P<high>{_NUMBER})(?: \(\d+\))?[ -]?(?P<unit>{_UNIT})|(?P<shorthand>\b\d{{1,2}})/(?P<parts>12|52)\b(?!/)"
)
_NAMED = {
    r"\b(?:semi-?|bi)annual(?:ly)?|\btwice (?:a year|yearly)|\bhalf[ -]yearly": 6.0,
    r"\bbiennial(?:ly)?|\bevery (?:other|second) year|隔年": 24.0,
    r"\bquarterly\b|每个?季度?": 3.0,
    r"(?<!semi-)(?<!twice )(?<!half.)\b(?:annual(?:ly)?|yearly|(?:next|every|each|once a|once per) year)\b"
    "|每年|年度|明年|按年": 12.0,
    r"\b(?:next|every) month\b|\bmonthly\b|每个?月|下个?月": 1.0,
    r"\bnext week\b|下周|每周": 0.25,
    r"\btomorrow\b|\bnext day\b|\bin the morning\b|明日|次日|明晨|明天": 0.03,
}
_ANOTHER_TIME_BEFORE = re.compile(
    r"(?:\b(?:for|over|past|last|since|until|to|than|aged?|of age|twice|once|"
    r"document|confirm|establish|ensure|total of)"
    r"(?: (?:at least|a total of|about|approximately|up to|the))?|孕|妊娠|持续|连续|已|共|满|至|\d\d年|\d月) ?$"
)
_ANOTHER_TIME_AFTER = re.compile(
    r"['s -]{0,3}(?:ago|earlier|previously|prior|old|of age|(?:of )?(?:stability|gestation)|ga\b|history|risk)"
    r"|前|来|余|[板线征瓣形状围边]|\d{1,2}[月日]"
)
_STILL_A_WAIT = re.compile(
    r"(?:\bin(?: \d+ to| up to)?|(?:recommend|schedul|return|book|arrang)\w* for(?: about| approximately)?|next|"
    r"\bnot? (?:later|sooner|earlier|more|less) than) ?$"
)
_UP_TO = re.compile(r"\b(?:within|up to|not? (?:later|more) than|by)(?: the next)? $")
_WEEKS_OF_PREGNANCY = 16


class Interval(NamedTuple):
    start: int
    end: int
    least: float
    most: float
    """In months."""


def _number(text: str) -> float:
    if text in _WORDS:
        return _WORDS[text]
    if text[0].isdigit():
        return float(re.sub("½| 1/2", ".5", text))
    tens, ten, ones = text.rpartition("十")
    return _DIGITS.get(tens, 1) * 10 * bool(ten) + _DIGITS.get(ones, 0)


def _months(number: str, unit: str) -> float:
    """Four weeks are a month, as radiologists mean it."""
    n, unit = _number(number) + 0.5 * ("半" in unit or "half" in unit), re.sub("^and .*half ", "", unit)
    if unit[0] == "f" or "季" in unit:
        return n / 2 if unit[0] == "f" else n * 3
    if unit[0] in "y年":
        return n * 12
    if unit[0] in "w周" or "星期" in unit or "礼拜" in unit:
        return n / 4 if n <= 16 else round(n / 4.35)
    if unit[0] in "d天日":
        return n / 28 if n % 7 == 0 and n <= 84 else round(n / 30, 2)
    return round(n / 720, 2) if unit[0] == "h" or "小时" in unit else n


def _first_of_each_series(text: str) -> str:
    """In "at 1, 3 and 5 years" the first is the one that falls due. The text keeps its length."""

    def first(found: re.Match[str]) -> str:
        is_series = _LEADS_TO_A_SERIES.search(text, max(found.start() - 8, 0), found.start())
        return f"{found['first']} {found['unit']}".ljust(len(found[0])) if is_series else found[0]

    return _SERIES.sub(first, text)


def _spans(text: str) -> Iterator[Interval]:
    for found in _SPAN.finditer(text):
        before = text[max(found.start() - 30, 0) : found.start()]
        is_up_to = bool(_UP_TO.search(before)) or text.startswith(("内", "以内", "之内"), found.end())
        if _ANOTHER_TIME_AFTER.match(text, found.end()):
            continue
        if _ANOTHER_TIME_BEFORE.search(before) and not _STILL_A_WAIT.search(before):
            continue
        high, unit = found["high"] or found["shorthand"], found["unit"] or ("m" if found["parts"] == "12" else "w")
        if unit[0] in "w周" and _number(high) > _WEEKS_OF_PREGNANCY and not before.endswith("in "):
            continue
        most = _months(high, unit)
        low_unit = found["low_unit"] if found["low_unit"] not in (None, "个") else unit
        least = _months(found["low"], low_unit) if found["low"] else 0 if is_up_to else most
        yield Interval(found.start(), found.end(), min(least, most), most)


def intervals(text: str) -> list[Interval]:
    """Those of folded text that can be a wait, in order. "Stable for 2 years" and 3个月前 are none."""
    spans = list(_spans(_first_of_each_series(text)))
    named = (Interval(*found.span(), n, n) for words, n in _NAMED.items() for found in re.finditer(words, text))
    return sorted(spans or named)
