"""Finds dates, and moves them by the patient's offset so that intervals survive."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from ingest.scrub import date_spelling as spelling
from ingest.scrub.lexicon import any_of
from ingest.scrub.text import DATE, UNIT, Span, Text

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_ANY_YEAR = r"(?P<year>(?:19|20)\d\d|\d\d)"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_DAYS = r"3[01]|[12]\d|0?[1-9]"
_DAY = rf"(?P<day>{_DAYS})"
_PAIR = rf"(?P<month>{_DAYS})(?P<mark>[-/.]) ?{_DAY}"
_NAMED = rf"(?P<month>{any_of({*spelling.MONTHS, 'sept', *(month[:3] for month in spelling.MONTHS)})})(?![a-z])"
_NTH = rf"(?P<day>(?:{_DAYS})(?:st|nd|rd|th)?|{any_of({*spelling.ORDINALS, *(o.replace('-', ' ') for o in spelling.ORDINALS)})})"
_UNTIL = rf"(?: ?(?:-|to|and|&) ?(?P<until>(?:{_DAYS})(?:st|nd|rd|th)?))?"
_WEEKDAY = (
    rf"(?:(?P<weekday>{any_of({*spelling.WEEKDAYS, 'tues', 'thurs', *(day[:3] for day in spelling.WEEKDAYS)})})\.?,? )?"
)
_THEN_YEAR = r"(?:\.?(?:,\s{0,2}|\s{1,2}(?:of )?|[-/.]|)(?:'|(?=\d{4})|(?<=[-/a-z]))" + _ANY_YEAR + r"(?!\d))"
_HAN_YEAR = r"(?P<year>(?:19|20)?\d\d|[一二][〇零o0一二三四五六七八九]{3}) ?年 ?"
_HAN_MONTH = r"(?P<month>1[0-2]|0?[1-9]|十[一二]?|[一二三四五六七八九]) ?月"
_HAN_DAYS = rf"{_DAYS}|三十一?|二?十[一二三四五六七八九]?|[一二三四五六七八九]"
_HAN_WEEKDAY = r"(?:[ ,(]{0,2}(?:星期|周)(?P<weekday>[一二三四五六日天]))?"
_START, _END = r"(?<!\d)(?<!\d\.)", r"(?!\d|\.\d)"

# Each family is tried only where its clue is in the text. Within the text, an earlier spelling wins.
_FULL = [
    rf"{_START}{_YEAR} ?(?P<mark>[-/._ ]) ?{_MONTH} ?(?P=mark) ?{_DAY}(?!\d){_HAN_WEEKDAY}",
    rf"{_START}(?<![a-z]){_PAIR}(?P=mark) ?{_YEAR}(?!\d)",
    rf"{_START}(?<![a-z]){_PAIR}(?P=mark)(?P<year>\d\d)(?!\d|[./]\d(?!\d?/))",
    rf"{_START}(?P<month>{_DAYS}) (?P<mark>[-/.]) {_DAY} (?P=mark) {_YEAR}(?!\d)",
    rf"{_START}(?<![a-z]){_YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])(?=(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?(?!\d))",
]
_ENGLISH = [
    rf"(?<![a-z\d]){_YEAR}[-/ ]?{_NAMED}[-/ ]?{_DAY}(?!\d)",
    rf"(?<![a-z\d]){_WEEKDAY}{_NTH}{_UNTIL}(?:\.?\s|[-/.]| (?:day )?of |){_NAMED}{_THEN_YEAR}",
    rf"(?<![a-z]){_WEEKDAY}{_NAMED}\.?(?:\s{{1,2}}(?:the )?|[-/]|){_NTH}{_UNTIL}(?!\d){_THEN_YEAR}",
    rf"(?<![a-z]){_NAMED}(?:\.?,?\s(?:of )?|[-/.]|)(?:'|(?=\d{{4}})){_ANY_YEAR}(?!\d)",
    rf"(?<![a-z\d])(?<!\d\.){_WEEKDAY}{_NTH}(?:[- ]| of ){_NAMED}(?: (?P<year>\d\d)(?![\d:]| [a-z]*s\b))?",
    rf"(?<![a-z]){_WEEKDAY}{_NAMED}\.?\s(?:the )?{_NTH}{_UNTIL}(?![a-z]){_END}",
]
_CHINESE = [
    rf"(?<!\d)(?:{_HAN_YEAR})?{_HAN_MONTH} ?(?P<day>{_HAN_DAYS})(?: ?[日号]?[-~至到](?P<until>{_HAN_DAYS}))? ?[日号]{_HAN_WEEKDAY}",
    rf"(?<!\d){_HAN_YEAR}{_HAN_MONTH}(?: ?{_DAY}(?![\d:]))?",
]
_PARTIAL = [
    rf"{_START}(?<![a-z/-]){_MONTH}[/-]{_YEAR}(?![\d/])",
    rf"{_START}(?<![a-z/-]){_YEAR}[-/.]{_MONTH}(?![\d/]|[-.]\d)",
]
_CUED = [
    rf"(?:\b(?:on|dated|since|from|until|date:?|lmp:?|dos:?) |于|日期:?)(?P<date>(?P<month>{_DAYS})(?P<mark>/){_DAY})(?![\d/]|\.\d)",
    rf"(?:于|日期:?)(?P<date>(?P<month>0[1-9]|1[0-2])[-.](?P<day>[0-3]\d)){_END}",
    rf"(?:\bdate[d:]? ?|\bdos:? ?)(?P<date>(?P<month>[0-3]\d)(?P<mark> ?)(?P<day>[0-3]\d) ?{_YEAR})(?!\d)",
]
_FAMILIES = [
    (re.compile(clue), [re.compile(pattern) for pattern in patterns])
    for clue, patterns in (
        (r"\d ?[-/._ ] ?\d|\d{8}", _FULL),
        (rf"(?<![a-z]){_NAMED}", _ENGLISH),
        ("月", _CHINESE),
        (r"\d[-/.]\d|\d{4}", _PARTIAL + _CUED),
    )
]

_BIRTH_BEFORE = re.compile(
    r"(?:\bd\.?o\.?b\.?|birth ?(?:date|day)?|\bborn(?: on| in)?|出 ?生 ?(?:日 ?期|年月日?|时间|于)?|生日|生于)[\s:=)-]{0,6}\Z"
)
_BIRTH_AFTER = re.compile(" ?出?生(?![长理化命])")
_NUMBERED_BEFORE = re.compile(
    r"\b(?:images?|series|slices?|segments?|levels?|ribs?|grade|version|fig(?:ure)?s?\.?)[ :#]{1,2}\Z"
)
_NOT_A_DATE_AFTER = re.compile(r" (?:of|strength|power|pain|views?|images?)\b|处")
_DAY_FIRST = re.compile(r"(?<![\d/.-])(?:1[3-9]|2\d|3[01])([-/])(?:0?[1-9]|1[0-2])\1\d\d")
_PARTS = ("year", "month", "day", "until", "weekday")


def find_dates(text: Text, shift_days: int, birth_date: date | None) -> Iterator[Span]:
    taken = bytearray(len(text.lower))
    day_first = bool(_DAY_FIRST.search(text.lower))
    for clue, patterns in _FAMILIES:
        for pattern in patterns if clue.search(text.lower) else ():
            for match in pattern.finditer(text.lower):
                start, end = match.span("date" if "date" in pattern.groupindex else 0)
                if any(taken[start:end]) or _is_look_alike(text, match):
                    continue
                taken[start:end] = b"\1" * (end - start)
                parts = _parts(match, day_first)
                is_birth = text.follows(_BIRTH_BEFORE, start) or _BIRTH_AFTER.match(text.lower, end)
                if is_birth or (birth_date and _could_be(text, parts, birth_date)):
                    yield Span(start, end, DATE)
                else:
                    yield Span(start, end, _moved(text, start, end, parts, timedelta(shift_days)))


def _is_look_alike(text: Text, match: re.Match[str]) -> bool:
    """Sizes, fractions, image numbers and the verb "may"."""
    parts = match.groupdict()
    year = parts.get("year") or ""
    if (len(year) == 4 and parts.get("day")) or "月" in match[0]:
        return False
    if parts["month"] == "may" and not year and text.folded[match.start("month")] == "m":
        return True
    if parts.get("mark") == "." and len(parts["month"] + parts["day"]) < 3:
        return True
    measured = UNIT.match(text.lower, match.end()) and not text.lower.startswith("x", match.end())
    fraction = not year and _NOT_A_DATE_AFTER.match(text.lower, match.end())
    return bool(measured or fraction) or text.follows(_NUMBERED_BEFORE, match.start())


def _parts(match: re.Match[str], day_first: bool) -> dict[str, tuple[int, int]]:
    """Where each part stands. `03/04/2021` is read month first, unless the text shows the other habit."""
    groups = match.groupdict()
    parts = {name: match.span(name) for name in _PARTS if groups.get(name)}
    if "mark" in groups and parts.get("year", parts["day"]) > parts["month"]:
        first, second = int(groups["month"]), int(groups["day"])
        if first > 12 or (second <= 12 and (day_first or groups["mark"] == ".")):
            parts["month"], parts["day"] = parts["day"], parts["month"]
    return parts


def _values(text: Text, parts: dict[str, tuple[int, int]]) -> dict[str, int]:
    return {name: spelling.read_number(text.lower[slice(*at)]) for name, at in parts.items() if name != "weekday"}


def _could_be(text: Text, parts: dict[str, tuple[int, int]], day: date) -> bool:
    values = _values(text, parts)
    same_year = values.get("year") in (day.year, day.year % 100)
    return same_year and {values["month"], values.get("day", day.day)} == {day.month, day.day}


def _moved(text: Text, start: int, end: int, parts: dict[str, tuple[int, int]], shift: timedelta) -> str:
    values = _values(text, parts)
    # A missing year is taken as a leap year and a missing day as mid-month; a two-digit year keeps its leap days.
    year = values.get("year", 2000)
    try:
        given = date(year if year > 99 else 2000 + year, values["month"], values.get("day", 15))
        moved, until = given + shift, given.replace(day=values.get("until", given.day)) + shift
    except (ValueError, OverflowError):
        return DATE
    if until.month != moved.month:
        return DATE
    written = {name: text.original(*at) for name, at in parts.items()}
    numbers = [text.lower[slice(*parts[name])] for name in ("month", "day") if name in parts]
    wordy = "月" in text.lower[start:end] or not all(map(str.isdecimal, numbers))
    padded = any(number[0] == "0" for number in numbers) or (not wordy and min(map(len, numbers)) == 2)
    pieces = []
    for name in sorted(parts, key=parts.__getitem__):
        pieces += [
            text.original(start, parts[name][0]),
            _spell(name, until if name == "until" else moved, written[name], padded),
        ]
        start = parts[name][1]
    return "".join(pieces) + text.original(start, end)


def _spell(part: str, day: date, like: str, padded: bool) -> str:
    match part:
        case "year":
            return spelling.spell_year(day.year, like)
        case "month":
            return spelling.spell_month(day.month, like, padded)
        case "weekday":
            return spelling.spell_weekday(day, like)
        case _:
            return spelling.spell_day(day.day, like, padded)
