"""Record numbers, phone numbers, e-mail and web addresses: by the label before them, or by their shape."""

import re
from collections.abc import Iterator

from ingest.deid.text.lexicon import EN, ZH, any_of
from ingest.deid.text.spans import ADDRESS, DATE, EMAIL, ID, PHONE, UNIT, URL, Span, Text

_NUMBER_WORD = r"\.? ?(?:number|num|nbr|no|id|code|#)"
_GAP = r"[ \t.\]】]{0,12}+(?:is |was |[为是])?(?:[:#=(\[]{1,2}|- )?[ \t#]{0,8}"
# A group after a space is taken only if it is digits and opens no date, time or age.
_CODE = (
    r"(?:[a-z]{1,4}[ -])?(?=[a-z_/-]{0,12}\d)[a-z\d]++(?:[-/._][a-z\d]++){0,12}"
    r"(?: \d{2,}+x?(?![/:.-]\w| ?[a-z]{0,2}[岁年]| ?y|[a-z])){0,6}"
)
# After a word such as "policy" or "exam", which a date or a count may follow too, a code must be long.
_PLAIN_CODE = (
    r"(?!(?:19|20)\d\d|\d{1,2}[-/.]\d|\d{3}/\d|\d{1,2}[- ]?(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))"
    rf"(?=(?:[a-z]{{3}} (?=\d{{3}} \d{{4}}))?(?:[a-z/-]{{0,6}}\d(?: (?=\d{{3}}))?){{5}}){_CODE}"
)
_MIXED_CODE = r"(?=[a-z\d]{6})(?![ctlsgp]\d)[a-z]{1,4}(?:\d{1,3}[a-z]{1,3}){2,6}\d{0,3}(?![a-z\d])"
_SHORT_DIAL = r"(?!19|20)\d{4,5}(?![-/.]?\d)"
_DIAL = r"[+(]{0,2}\d(?:(?: - |[ ().-]{0,2})\d){2,16}+"
_EXTENSION = r"(?:,? ?(?:x|ext\.?|extension|转|分机) ?\d{1,6})?"


def _after_label(key: str, value: str, more: str = "") -> re.Pattern[str]:
    english = rf"(?<![a-z])(?:{more}{any_of(EN[key])}(?:{_NUMBER_WORD})?)(?![a-z])"
    return re.compile(rf"(?:{english}|{any_of(ZH[key], ' {0,2}')}码?){_GAP}(?P<value>{value})")


_LABELLED = [
    (_after_label("id_labels", _CODE, more=f"{any_of(EN['numbered_things'])}{_NUMBER_WORD}|"), ID),
    (_after_label("numbered_things", _PLAIN_CODE), ID),
    (_after_label("numbered_things", _MIXED_CODE), ID),
    (re.compile(rf"\b{any_of(EN['phone_labels'])}(?: [a-z.'-]{{1,20}}){{1,5}}? on (?P<value>{_SHORT_DIAL})"), PHONE),
    (_after_label("phone_labels", _DIAL + _EXTENSION), PHONE),
    (_after_label("postcode_labels", r"\d{5,6}(?:-\d{4})?"), ADDRESS),
    (_after_label("birth_labels", r"\d{1,8}+(?:[-/.]\d{1,4}+){0,2}(?! ?[a-z年]{1,9}[ -]?\d|[-/a-z\d])"), DATE),
    (_after_label("account_labels", r"[a-z][a-z\d_.-]{2,30}[a-z\d](?![a-z:])"), ID),
]

_MAILBOX = r"(?<![a-z\d._%+'-])[a-z\d._%+'-]{1,64}+(?: ?@ ?| ?[\[(]at[\])] ?)"
_SPELT_MAILBOX = r"(?<![a-z\d._-])[a-z\d._-]{2,64}+ at [a-z\d-]{2,63}+(?: dot [a-z]{2,20}+){1,4}"
_HANDLE = r"(?<![a-z\d._-])(?:[a-z][a-z\d._-]{2,63}+@[a-z]{3}|@[a-z]{3,20}+(?=[\d_]))[a-z\d_-]{0,30}"
_PATH = r"[!#-&*+\--:=?-z~]*[a-z\d/=]"
_WEB = [
    (re.compile(rf"{_MAILBOX}[a-z\d-]{{1,63}}+(?:(?:\.| ?[\[(]dot[\])] ?)[a-z][a-z\d-]{{1,62}}+){{1,6}}"), EMAIL),
    (re.compile(f"{_SPELT_MAILBOX}|{_HANDLE}"), EMAIL),
    (re.compile(rf"(?:(?:https?|ftp)://|www\.){_PATH}"), URL),
    (re.compile(rf"(?<![a-z\d.-])(?:[a-z\d-]{{2,63}}+\.){{1,5}}{any_of(EN['domains'])}(?![a-z\d])(?:/{_PATH})?"), URL),
]
_PHONES = [
    r"(?:\+?1[ .-]?)?(?:\(\d{3}\) ?|\d{3} ?[ ./-] ?)\d{3} ?[ .-]? ?\d{4}",  # North America
    r"(?:\(?(?:\+|00)?86\)?[ -]?)?1[3-9]\d[ .-]?[\d*]{4}[ .-]?\d{4}|1[3-9]\d{3}[ -]\d{6}",  # Chinese mobile
    r"0[1-9](?:[ .-]\d\d){4}",  # in pairs
    r"[〇零幺一二三四五六七八九]{7,18}|(?:(?:zero|oh|one|two|three|four|five|six|seven|eight|nine)\b[ ,-]{0,2}){7,18}",
    r"(?:\(0\d{1,4}\) ?|0\d{1,4}[ -])\d{3,4}[ -]?\d{3,4}",  # with a trunk prefix
    r"\+\d(?:[ ().-]{0,2}\d){7,14}",  # international
    r"(?!\d\d0-\d\d00)[2-9]\d\d-\d{4}|(?<!\d )[2-9]\d\d (?!19|20|\d\d00)\d{4}",  # local
    r"(?!19|20|\d\d00)[2-9]\d{3}[ -]\d{4}|(?:(?<!\d )|(?<=\d{7} ))x\d{4,5}",  # local, of eight digits; an extension
]
_IDS = [
    r"\d{6} ?[\d*]{8} ?\d{3}[\dx]|[a-z]{1,2}\d{6}\([\da]\)",  # Chinese and Hong Kong resident ids
    r"[\dx*]{3}[ -][\dx*]{2}[ -]\d{4}",  # US social security
    r"[a-z]{2} \d\d \d\d \d\d [a-d]\b",  # UK national insurance
    r"\d{1,6}-[a-z]{1,3}-\d{4,8}|\d{4} \d{4} \d\d",  # in groups
    r"\d{3,6}(?: \d{3,6}){2,5}+x?(?<!00 \d00)(?<!00 \d\d00)|\d(?: \d){6,24}+(?: x)?",  # spaced out
    r"\d{1,3}(?:\.\d{1,3}){3}(?::\d{2,5})?(?!\.\d)|[0-2](?:\.\d++){4,}+",  # IPv4, UID
    r"[\da-f]{2}(?::[\da-f]{2}){5}|[\da-f]{4}(?::[\da-f]{0,4}){3,7}",  # MAC, IPv6
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}",  # UUID
    r"\d[a-z][a-z\d]\d-?[a-z][a-z\d]\d-?[a-z]{2}\d\d",  # US Medicare
    # Chinese number plate
    r"[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼][a-z][· ]?(?=[a-z]{0,2}\d\d)[a-z\d]{5,6}",
]
_SHAPES = [
    (re.compile(rf"(?<![a-z\d])(?<!\d\.)(?:{'|'.join(patterns)}){_EXTENSION}(?!\d)"), tag)
    for patterns, tag in ((_PHONES, PHONE), (_IDS, ID))
]
_TOKEN = re.compile(r"(?<![a-z\d])(?<!\d\.)(?:[a-z]{1,4}-)?[a-z]*+\d[a-z\d]*+(?:[-_][a-z]{0,4}\d[a-z\d]*+)*+")
_UNITS = any_of(EN["units"])
_QUANTITY = re.compile(
    rf"(?:\d{{1,4}}{_UNITS}[x-]){{1,3}}\d{{1,4}}{_UNITS}?|"
    rf"\d{{1,6}}(?:[x-]\d{{1,4}}){{0,3}}{_UNITS}\d?|\d{{1,4}}(?:x\d{{1,4}})+"
    r"|\d{1,3}000|\d{2,3}000-\d{2,3}000|g\d{1,2}p\d{1,4}|b-?\d{1,4}(?:[-_][a-z]?\d{1,4}){0,4}|(?:[ctls]\d{1,2}-?)+"
)
_DATE_AND_MORE = re.compile(r"[a-z]{0,4}(?:19|20)\d\d-\d\d?-\d\d?(?:t\d{2,6}z?|[a-z]*)")
_SERIAL = re.compile(r"(?!(?:t[eir]|im[ag]?|se)\d|[a-z]*(?:19|20)\d\d)\d?[a-z]{2,4}\d{3,4}[a-z]{0,2}")
_CASE_NUMBER = re.compile(r"[a-z]{1,2}[0-2]\d-\d{3,4}|[0-2]\d-(?!19|20|\d\d00)\d{4}")
_RESULT_BEFORE = re.compile(
    rf"(?:\b{any_of(EN['results'])}\b[^.\n]{{0,16}}|[<>=]|[值数达至]|[a-z][\d-]{{0,5}}[为:])\s?\Z"
)
_IMAGES = re.compile(r"\b(?:images?|series|slices?) \Z")
_IMAGE_NUMBER = re.compile(
    r"(?:\b(?:images?|ima?|img|series|se|slices?|frames?|sequences?)|序列|图像|层面)\.? ?(?:number |no\.? ?)?"
    r"(?:#? ?\d{1,4}(?:, ?| ?- ?|,? and | to | through )){0,4}# ?\Z"
)


def find_labelled_numbers(text: Text) -> Iterator[Span]:
    for pattern, tag in _LABELLED:
        for match in pattern.finditer(text.lower):
            if len(match["value"]) > 5 or not UNIT.match(text.lower, match.end()):
                yield Span(*match.span("value"), tag)


def find_unlabelled_numbers(text: Text) -> Iterator[Span]:
    for pattern, tag in _WEB:
        yield from (Span(*match.span(), tag) for match in pattern.finditer(text.lower))
    for pattern, tag in _SHAPES:
        for match in pattern.finditer(text.lower):
            measured = len(match[0]) <= 10 and UNIT.match(text.lower, match.end())
            if not measured and not text.follows(_IMAGES, match.start()):
                yield Span(*match.span(), tag)
    for match in _TOKEN.finditer(text.lower):
        if _is_code(text, match) and (len(match[0]) > 7 or not UNIT.match(text.lower, match.end())):
            yield Span(*match.span(), ID)


def _is_code(text: Text, match: re.Match[str]) -> bool:
    """Whether a word holds more digits than a level, a size, a count or a range of years would."""
    token = match[0]
    runs = [len(run) for run in re.findall(r"\d+", token)]
    if sum(runs) < 4 or _QUANTITY.fullmatch(token) or _DATE_AND_MORE.fullmatch(token):
        return False
    if token.isdecimal():
        is_result = token.endswith("00") or text.follows(_RESULT_BEFORE, match.start())
        numbered = text.lower.endswith("#", 0, match.start()) and not text.follows(_IMAGE_NUMBER, match.start())
        return len(token) > 5 or (len(token) == 5 and not is_result) or numbered
    if _CASE_NUMBER.fullmatch(token):
        return True
    if len(runs) > 2 and max(runs) > 2 and token.isalnum():
        return True
    if sum(runs) == 4:
        return bool(_SERIAL.fullmatch(token))
    grouped = len(runs) > 2 and (max(runs) == 4 or (sum(runs) + token[0].isalpha() > 7 and min(runs) > 1))
    prefixed = token[:2].isalpha() and min(runs) > 1
    return max(runs) > 4 or grouped or prefixed or (max(runs) == 4 and (token[0].isalpha() or token.isalnum()))
