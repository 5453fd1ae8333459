"""Finds institutions, addresses and towns in Chinese."""

import re
from collections.abc import Iterator

from ingest.scrub.lexicon import PLACES, ZH, any_of
from ingest.scrub.text import ADDRESS, HAN, PLACE, Span, Text

_NUMBER = r"[\d一二三四五六七八九十百a-z-]{1,6}"
_DOOR = rf"(?: ?{_NUMBER} ?(?:号楼|号院|号|弄|栋|幢|座|单元|楼|层|室|组|队|户))"
_KIND = re.compile(any_of(ZH["institutions"]))
_GENERIC = re.compile(rf"(?:{any_of(ZH['generic_places'])}){{0,4}}")
_OPENER = re.compile(rf"{any_of(ZH['place_openers'])}(?!治)|[^{HAN}\d]|\d[年月日号]")
_ADDRESS_END = re.compile(
    rf"(?:路|街|大道|巷|胡同|弄|村|小区|花园|公寓|大厦|家园|新村|苑|广场|里)(?:[东西南北中一二三四五]段|[一二三四五]期|[东西南北]区)?{_DOOR}{{1,6}}(?:\d{{3,4}}|(?:-\d{{1,4}}){{1,3}})?"
    rf"|(?:省|自治区|市|县)(?:[{HAN}]{{1,7}}?(?:市|自治州|区|县|镇|乡|街道|村|路|大道|街)){{1,5}}|小区|[省市县镇乡村]人(?![民])"
)
_FIELD = re.compile(
    r"(?:(?:住 {0,2}址|(?<!邮箱)(?<!ip)地 {0,2}址|籍 {0,2}贯|户籍地?|出生地|居住地|现住地|工作单位)[ :为是]{0,4}|家住|现住|居住[于在]|住在|来自(?=\w{2,6}[省市县])|现居)"
    rf"(?P<value>(?:(?!联系|电话|邮编|手机|[{HAN}]{{4}}:|的|因)[{HAN}a-z\d#-]| (?=\d)|(?<=\d) (?=[号室栋])){{2,60}})"
)
_LISTED = re.compile(rf"{any_of(place for place in PLACES if not place.isascii())}[省市]?")
_UNKNOWN = ("不详", "未知", "同上", "本地", "当地", "院")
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
        start = _name_start(text, match.start())
        if start < match.start() and not (match[0] == "小区" and text.lower.startswith("域", match.end())):
            yield Span(start, match.end(), ADDRESS)
    for match in _LISTED.finditer(text.lower):
        # 上海 also stands across two words, as in 以上海绵状 and 颞叶上海马.
        if text.lower[match.end() - 1 : match.end() + 1] not in ZH["ordinary_words"] or len(match[0]) > 2:
            yield Span(*match.span(), PLACE)


def _name_start(text: Text, end: int) -> int:
    start = max(0, end - _LONGEST_NAME)
    return max((opener.end() for opener in _OPENER.finditer(text.lower, start, end)), default=start)
