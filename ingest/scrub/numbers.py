"""Record numbers, phone numbers, e-mail and web addresses: by the label before them, or by their shape."""

import re
from collections.abc import Iterator

from ingest.scrub.lexicon import EN, ZH, any_of
from ingest.scrub.text import ADDRESS, DATE, EMAIL, ID, PHONE, UNIT, URL, Span, Text

_NUMBER_WORD = r"(?:number|num|nbr|no|id|code|#)"
_GAP = r"(?:[ \t.]{0,4}(?:is |was |ending (?:in )?|[为是])?[:#=(\[]{0,2}[ \t#]{0,8})"
# Groups after a space are digits, and a closing letter (a resident id's X), so the next word is never taken.
_CODE = r"(?:[a-z]{1,4}[ -])?(?=[a-z_/-]{0,12}\d)[a-z\d]++(?:[-/._][a-z\d]++){0,12}(?: \d{2,}+x?(?![a-z/:.-]\w|[a-z岁年])){0,6}"
_DIAL = r"[+(]{0,2}\d(?:[ ().-]{0,2}\d){2,16}+"
_EXTENSION = r"(?:,? ?(?:x|ext\.?|extension|转|分机) ?\d{1,6})?"


def _labelled(key: str, value: str, numbered: frozenset[str] = frozenset()) -> re.Pattern[str]:
    english = rf"{any_of(EN[key])}(?:\.? ?{_NUMBER_WORD})?"
    if numbered:
        english = rf"(?:{any_of(numbered)}\.? ?{_NUMBER_WORD}|{english})"
    label = rf"(?<![a-z]){english}(?![a-z])|{any_of(ZH[key], ' {0,2}')}码?"
    return re.compile(rf"(?:{label}){_GAP}(?P<value>{value})")


_LABELLED = [
    (_labelled("id_labels", _CODE, EN["numbered_things"]), ID),
    (_labelled("phone_labels", _DIAL + _EXTENSION), PHONE),
    (_labelled("postcode_labels", r"\d{5,6}(?:-\d{4})?"), ADDRESS),
    (_labelled("birth_labels", r"\d{1,8}+(?:[-/.]\d{1,4}+){0,2}(?![ ]?[a-z年]{1,9}[ -]?\d|[-/a-z\d])"), DATE),
]
_HANDLE = re.compile(
    r"(?:微信号?|wechat(?: id)?|user ?(?:name|id):|login:)[ :]{0,3}(?P<value>[a-z][a-z\d_.-]{3,30}+)(?!:)"
)

_DOMAINS = "com|org|net|edu|gov|mil|info|io|cn|uk|health"
_PATH = r"[!#-&*-+\--9=?-z~:]*[a-z\d/=]"
_SHAPES = [
    (re.compile(pattern), tag)
    for pattern, tag in (
        (
            r"(?<![a-z\d._%+'-])[a-z\d._%+'-]{1,64}+(?: ?@ ?| ?[\[(]at[\])] ?)[a-z\d-]{1,63}+(?:(?:\.| ?[\[(]dot[\])] ?)[a-z][a-z\d-]{1,62}+){1,6}",
            EMAIL,
        ),
        (rf"(?:(?:https?|ftp)://|www\.){_PATH}", URL),
        (rf"(?<![a-z\d.-])(?:[a-z\d-]{{2,63}}+\.){{1,5}}(?:{_DOMAINS})(?![a-z\d]| [a-z]+ing)(?:/{_PATH})?", URL),
    )
]
_NUMBER_SHAPES = [
    (re.compile(rf"(?<![a-z\d])(?<!\d\.)(?:{pattern})(?!\d)"), tag)
    for pattern, tag in (
        (rf"(?:\+?1[ .-]?)?(?:\(\d{{3}}\) ?|\d{{3}}[ ./-] ?)\d{{3}} ?[ .-]? ?\d{{4}}{_EXTENSION}", PHONE),
        (r"(?:\(?\+?86\)?[ -]?)?1[3-9]\d[ -]?[\d*]{4}[ -]?\d{4}", PHONE),
        (rf"(?:\(0\d{{2,4}}\) ?|0\d{{2,4}}[ -])\d{{3,4}}[ -]?\d{{3,4}}{_EXTENSION}", PHONE),
        (r"\+\d(?:[ ().-]{0,2}\d){7,14}|(?!\d\d0-\d\d00)[2-9]\d\d-\d{4}|x\d{4,5}(?<!\dx\d{4})", PHONE),
        (r"\d{6} ?[\d*]{8} ?\d{3}[\dx]|[\dx*]{3}[ -][\dx*]{2}[ -]\d{4}|[a-z]{1,2}\d{6}\([\da]\)", ID),
        (r"\d{3,6}(?: \d{3,6}){2,5}+x?(?<!00 \d00)(?<!00 \d\d00)|\d(?: \d){6,24}+(?: x)?", ID),
        (r"\d{1,3}(?:\.\d{1,3}){3}(?::\d{2,5})?(?!\.\d)|[0-2](?:\.\d++){4,}+", ID),
        (r"[\da-f]{2}(?::[\da-f]{2}){5}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{4}(?::[\da-f]{0,4}){3,7}", ID),
        (r"[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼][a-z][· ]?(?=[a-z]{0,3}\d)[a-z\d]{5,6}", ID),
    )
]
_TOKEN = re.compile(r"(?<![a-z\d])(?<!\d\.)(?:[a-z]{1,4}-)?[a-z]*+\d[a-z\d]*+(?:[-_][a-z]{0,4}\d[a-z\d]*+)*+")
_QUANTITY = re.compile(
    rf"\d{{1,6}}(?:[x-]\d{{1,4}}){{0,3}}{any_of(EN['units'])}\d?|\d{{1,4}}(?:x\d{{1,4}})+|\d{{1,4}}000|\d{{2,3}}000-\d+000"
)


def find_labelled_numbers(text: Text) -> Iterator[Span]:
    for pattern, tag in [*_LABELLED, (_HANDLE, ID)]:
        for match in pattern.finditer(text.lower):
            if len(match["value"]) > 5 or not UNIT.match(text.lower, match.end()):
                yield Span(*match.span("value"), tag)


def find_unlabelled_numbers(text: Text) -> Iterator[Span]:
    for pattern, tag in _SHAPES:
        for match in pattern.finditer(text.lower):
            yield Span(*match.span(), tag)
    for pattern, tag in _NUMBER_SHAPES:
        for match in pattern.finditer(text.lower):
            if len(match[0]) > 10 or not UNIT.match(text.lower, match.end()):
                yield Span(*match.span(), tag)
    for match in _TOKEN.finditer(text.lower):
        if _is_code(match[0]) and (len(match[0]) > 7 or not UNIT.match(text.lower, match.end())):
            yield Span(*match.span(), ID)


def _is_code(token: str) -> bool:
    """Whether a word holds more digits than a level, a size, a count or a range of years would."""
    runs = [len(run) for run in re.findall(r"\d+", token)]
    if sum(runs) < 5 or _QUANTITY.fullmatch(token):
        return False
    if token.isdecimal():
        return len(token) > 5
    lettered = token[0].isalpha()
    return max(runs) > 4 or (max(runs) == 4 and (lettered or len(runs) > 2)) or (sum(runs) > 7 and min(runs) > 1)
