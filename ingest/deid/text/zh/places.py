"""Finds institutions, addresses and towns in Chinese."""

import re
from collections.abc import Iterator

from ingest.deid.text.lexicon import DISTRICTS, PLACES, ZH, any_of
from ingest.deid.text.spans import ADDRESS, HAN, PLACE, Span, Text
from ingest.deid.text.zh.words import EPONYM_HEAD, NEVER_GIVEN, is_word

_NUMBER = r"[\d一二三四五六七八九十百甲乙a-z-]{1,6}"
_DOORS = (
    rf"(?: ?{_NUMBER} ?(?:号楼|号院|号|弄|栋|幢|座|单元|楼|层|室|组|队|户)){{1,6}}(?:\d{{3,4}}|(?:-\d{{1,4}}){{1,3}})?"
)
_ESTATES = "(?<!胃)小区(?!域)|花园|公寓|大厦|家园|新村|广场|宿舍"
_STREETS = rf"(?:{_ESTATES}|(?<![通回电思入前后])路|街|大道|巷|胡同|弄|村|苑|里)"
_KIND = re.compile(any_of(ZH["institutions"]))
_GENERIC = re.compile(rf"(?:{any_of(ZH['generic_places'])}){{0,4}}")
_OPENER = re.compile(rf"{any_of(ZH['place_openers'])}|[-./]\d\d?[日号]?|\d{{6,}}|[^{HAN}〇\d]|\d[年月日号]")
_ADDRESS_END = re.compile(
    rf"{_STREETS}(?:[东西南北中一二三四五]段|[一二三四五]期|[东西南北]区)?(?:{_DOORS}|\d{{1,3}}(?:-\d{{1,4}}){{2}})"
    rf"|(?<![较最细微大缩])(?:{_ESTATES})|(?<![上下])[县镇乡村]人(?!民)"
    rf"|[a-z\d]{{1,4}}(?:栋|幢|号楼)(?:{_DOORS}|\d{{3,4}})"
)
_LOWER_UNITS = re.compile(
    rf"(?:(?:(?!{any_of(ZH['place_openers'] - ZH['openers_in_places'])})[{HAN}]){{1,7}}?"
    rf"(?:自治[区州县]|街道|[市区县镇乡旗]|{_STREETS})){{0,6}}"
)
_FIELD = re.compile(
    r"(?:(?:住 {0,2}址|(?<!邮箱)(?<!ip)地 {0,2}址|籍 {0,2}贯|户籍地?|出生地|居住地|现住地|工作单位)[ :为是]{0,4}"
    r"|家住|现住|居住[于在]|现居住?于?)"
    rf"(?P<value>(?:(?!联系|电话|邮编|手机|[{HAN}]{{4}}:|的|因)[{HAN}a-z\d#-]| (?=\d)|(?<=\d) (?=[号室栋])){{2,60}})"
)
# No list holds every township and village, so the word after the name is enough.
_SETTLEMENT = re.compile(rf"(?<=[{HAN}])(?:街道|[县镇乡村](?![痛静咳定心]))")
_REST_OF_ADDRESS = re.compile(rf"(?:(?!{any_of(ZH['place_openers'])})[{HAN}]){{1,10}}?{_DOORS}(?<!层)")
_UNKNOWN = ("不详", "未知", "同上", "本地", "当地", "院")
_WELL_KNOWN = frozenset(place for place in PLACES if not place.isascii())
_TOWN_START = re.compile(f"[{''.join(sorted({name[0] for name in DISTRICTS | _WELL_KNOWN}))}]")
_GOING = "在于到至去赴回自系往从过由经,。(\n"
_LONGEST_NAME = 24


def find_chinese_places(text: Text) -> Iterator[Span]:
    if not text.has_han:
        return
    for match in _FIELD.finditer(text.lower):
        if not match["value"].startswith(_UNKNOWN):
            yield Span(*match.span("value"), ADDRESS)
    for match in _KIND.finditer(text.lower):
        start = _name_start(text, match.start())
        if not _GENERIC.fullmatch(text.lower, start, match.start()):
            yield Span(start, match.end(), PLACE)
    for match in _ADDRESS_END.finditer(text.lower):
        if (start := _name_start(text, match.start())) < match.start():
            yield Span(start, match.end(), ADDRESS)
    for match in _SETTLEMENT.finditer(text.lower):
        start = max(_name_start(text, match.start()), match.start() - 4)
        name = text.lower[start : match.start()]
        if len(name) > 1 and not (_GENERIC.fullmatch(name) or is_word(name[-1] + match[0][0])):
            yield Span(start, match.end(), PLACE)
    yield from _towns(text.lower)


def _name_start(text: Text, end: int) -> int:
    """Chinese has no capitals, so a name reaches back to the last word that cannot be part of it."""
    start = max(0, end - _LONGEST_NAME)
    for opener in _OPENER.finditer(text.lower, start, end):
        left, right = opener.span()
        if ZH["words_in_places"].isdisjoint((text.lower[left - 1 : right], text.lower[left : right + 1])):
            start = right
    return start


def _towns(text: str) -> Iterator[Span]:
    position = -1
    for first in _TOWN_START.finditer(text):
        start = first.start()
        if start >= position and (end := _town_end(text, start, after_a_place=start == position)):
            units = _LOWER_UNITS.match(text, end) if text[end - 1] in "省市县区" else None
            position = units.end() if units else end
            rest = _REST_OF_ADDRESS.match(text, position)
            yield Span(start, rest.end(), ADDRESS) if rest else Span(start, position, PLACE)


def _town_end(text: str, start: int, after_a_place: bool) -> int:
    expected = after_a_place or text[start - 1 : start] in _GOING
    for end in range(min(len(text), start + 5), start + 1, -1):
        name = text[start:end]
        is_district = name in DISTRICTS and (len(name) > 2 or name[-1] == "县")
        if is_district and (name[-1] != "区" or expected or NEVER_GIVEN.isdisjoint(name[:-1])):
            return end
        likely = NEVER_GIVEN.isdisjoint(name) or after_a_place
        if name in _WELL_KNOWN or (expected and likely and _is_bare_town(name)):
            # 上海 also stands across two words, as in 以上海绵状 and 颞叶上海马.
            across = text[end - 1 : end + 1] in ZH["ordinary_words"] and len(name) == 2
            return 0 if across or EPONYM_HEAD.match(text, end) else end
    return 0


def _is_bare_town(name: str) -> bool:
    """Without its 县 or 区, a small town's name is too easily an ordinary word."""
    return f"{name}市" in DISTRICTS or (not is_word(name) and any(name + unit in DISTRICTS for unit in "省县区旗"))
