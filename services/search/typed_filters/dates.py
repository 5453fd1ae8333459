"""Periods in a typed query."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import cast

from schemas.periods import last_day, month_of
from services.search.typed_filters.numbers import NUMBER, number
from services.search.typed_filters.rules import Fields, Rule, words

Days = tuple[date, date]
"""The first and the last."""

_DAY = timedelta(1)
_UNITS = {"day": "天日", "week": "周期", "month": "月", "year": "年"}
_HALVES = {"year": ("month", 6), "month": ("day", 15)}
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_YEAR = r"(?:19|20)\d\d"
_UNITS_AGO = {
    "today|今天|今日": ("day", 0),
    "yesterday|昨天|昨日": ("day", 1),
    "this week|本周|这周": ("week", 0),
    "last week|上周(?![围边])": ("week", 1),
    "this month|本月|这个月": ("month", 0),
    "last month|上个?月": ("month", 1),
    "this year|今年": ("year", 0),
    "last year|去年": ("year", 1),
    "前年": ("year", 2),
}
_POINT = (
    rf"(?:{_YEAR} ?年|[今去前]年) ?{NUMBER} ?月份?(?:{NUMBER}[日号])?|{_YEAR}-\d\d(?:-\d\d)?(?!\d)"
    rf"|(?:\d\d? )?(?:{_MONTH}) (?:{_YEAR}|(?:this|last) year)|{_YEAR}(?: ?年)?|{'|'.join(_UNITS_AGO)}"
)
_MEASURED = re.compile(r" ?(?:[cm]m|ml|cc|m?g|hu|ms)\b| ?[毫厘克]", re.IGNORECASE)
_CHANGE = re.compile(
    r"\b(?:stable|unchanged|new|gr[eo]w|enlarg|larger|smaller|increas|decreas|progress|improv|wors|resol)"
    r"|增[大多长]|缩小|减少|变化|稳定|进展|好转|加重|新[发增]",
    re.IGNORECASE,
)


def _moved(day: date, unit: str, count: int) -> date:
    if unit in ("day", "week"):
        return day + count * timedelta(7 if unit == "week" else 1)
    year, month = divmod(12 * day.year + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    last = last_day(month_of(date(year, month + 1, 1)))
    return last.replace(day=min(day.day, last.day))


def _whole(unit: str, day: date) -> Days:
    starts = {"week": day - timedelta(day.weekday()), "month": day.replace(day=1), "year": date(day.year, 1, 1)}
    first = starts.get(unit, day)
    return first, _moved(first, unit, 1) - _DAY


def _days(point: str, today: date) -> Days:
    """Of what _POINT matched. A date that does not exist is a ValueError."""
    for names, (unit, ago) in _UNITS_AGO.items():
        if re.fullmatch(names, point, re.IGNORECASE):
            return _whole(unit, _moved(today, unit, -ago))
    named = cast(re.Match[str], re.search(rf"{_YEAR}|[今去前]年|(?:this|last) year", point, re.IGNORECASE))[0]
    year, rest = int(named) if named.isdecimal() else _days(named, today)[0].year, point.replace(named, " ", 1)
    parts = [_MONTHS.index(name) + 1 for name in _MONTHS if name[:3] in rest.lower()]
    parts += map(number, re.findall(NUMBER, rest))
    return _whole(("year", "month", "day")[len(parts)], date(year, *[*parts, 1, 1][:2]))


def _rule(pattern: str, ends: Callable[..., tuple[date | None, date | None]], may_be_course: bool = False) -> Rule:
    """`may_be_course` is for words that can also say how a finding has changed, as in "stable since 2020"."""

    def fields(match: re.Match[str], today: date) -> Fields | None:
        if _MEASURED.match(match.string, match.end()) or (may_be_course and _CHANGE.search(match.string)):
            return None
        try:
            first, last = ends(*(_days(point, today) for point in match.groups() if point))
        except ValueError:
            return None
        return {"date_from": first, "date_to": last}

    return Rule("period", words(pattern), fields)


def _recent(match: re.Match[str], today: date) -> Fields | None:
    if _CHANGE.search(match.string):
        return None
    named = match["unit"].lower().removesuffix("s")
    unit = next(unit for unit, chinese in _UNITS.items() if named == unit or named[-1] in chinese)
    span = _HALVES.get(unit) if match["count"] == "半" else (unit, number(match["count"] or "1"))
    return {"date_from": _moved(today, span[0], -span[1]) + _DAY} if span else None


_UNIT = r"(?:day|week|month|year)s?|星期|[天日周月年]"
_LATELY = rf"(?:(?:over |within )?(?:(?:the )?past|the last) |last (?!{_UNIT})|最?近|过去)"
# A bare number is a year only after "in", or alone: the "2021 WHO classification" is no period.
_AS_DATE = rf"(?:^(?={_YEAR}$)|(?<=in )|(?<=during )|(?<=from )|(?!{_YEAR}(?![-年]| 年)))"
_TO = " ?(?:-|–|~|to|and|until|到|至) ?"
RULES = [
    Rule("period", words(rf"{_LATELY}(?:(?P<count>{NUMBER}|半) ?个?|(?<= ))(?P<unit>{_UNIT})[内来]?"), _recent),
    _rule(rf"(?:between |从|自)?({_POINT}){_TO}({_POINT})(?:之?间)?", lambda a, b: (a[0], b[1])),
    _rule(rf"since ({_POINT})|自?从?({_POINT})(?:以来|至今|起)", lambda days: (days[0], None), may_be_course=True),
    _rule(rf"after ({_POINT})|({_POINT})[以之]后", lambda days: (days[1] + _DAY, None), may_be_course=True),
    _rule(rf"before ({_POINT})|({_POINT})[以之]?前(?=$|[的 ])", lambda days: (None, days[0] - _DAY)),
    _rule(rf"(?:until |up to |截至)({_POINT})", lambda days: (None, days[1])),
    _rule(rf"{_AS_DATE}({_POINT})(?!以来|[以之]后|至今)(?:['’]s)?", lambda days: days),
]
