"""A report's sentences, for the rules that read its wording with regular expressions."""

import re
from dataclasses import dataclass

from schemas.records.findings import Finding
from schemas.records.study import Report, SectionName

_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys(map(ord, "‐‑–—−~～〜"), ord("-"))
_FOLD |= {code: ord(chr(plain).lower()) for code, plain in [*_FOLD.items(), *((n, n) for n in range(65, 91))]}
_FOLD |= str.maketrans(
    "後蹤腦斷層議複復隨訪診檢個週時強掃請結進無須則應聲側雙電話醫師報\r\t\xa0\u3000",
    "后踪脑断层议复复随访诊检个周时强扫请结进无须则应声侧双电话医师报    ",
)
_END = re.compile(
    r"[。!?]|(?<![a-z]\.[a-z])(?<!\bdr)(?<!\bvs)(?<!\bapprox)\.(?!\d|[a-z]\.)|(?<=[一-鿿]);|;(?= ?[一-鿿\d])|\n"
)
_WRAPPED = re.compile(r"(?:[a-z,]{2} ?\n {0,8}[a-z(]|\b(?:in|at|a|with|of|to|or|and|up|recommend) ?\n {0,8}\w)")
_FULL_LINE = re.compile(r"[^\n]{54}[a-z,] ?\n {0,8}[a-z]|[^\n]{28}[一-鿿,、] ?\n[一-鿿]")
_NUMBER = re.compile(r"[\s•*-]*(?:\(?\d{1,2}[、)]|\d{1,2}\.(?!\d))?\s*")
_HEADING = re.compile(r" *[a-z 一-鿿]{2,24}:")
_LONGEST = 1000
"""Characters. A longer run without a stop is read in pieces, so that cost grows with a report's length alone."""


@dataclass(frozen=True)
class Sentence:
    section: SectionName
    start: int
    end: int
    text: str
    """In lower case, with ASCII digits and punctuation. It is as long as the original."""
    begins_line: bool

    def holds(self, finding: Finding) -> bool:
        return self.start <= finding.start < self.end


def folded(text: str) -> str:
    return text.translate(_FOLD)


def _unwrapped(original: str) -> str:
    text = folded(original)
    breaks = {found.start() + found[0].index("\n") for found in _WRAPPED.finditer(original)}
    breaks |= {found.start() + found[0].index("\n") for found in _FULL_LINE.finditer(text)}
    wraps = {at for at in breaks if not _HEADING.match(text, at + 1)}
    return "".join(" " if at in wraps else character for at, character in enumerate(text)) if wraps else text


def sentences(report: Report) -> list[Sentence]:
    text, found = _unwrapped(report.text), []
    for section in report.sections:
        start, begins_line = section.start, True
        for end in [*(stop.end() for stop in _END.finditer(text, section.start, section.end)), section.end]:
            number = _NUMBER.match(text, start, end)
            first, last = number.end() if number else start, start + len(text[start:end].rstrip())
            begins_line |= any(character.isdigit() for character in text[start:first])
            if any(character.isalpha() for character in text[first:last]):
                for at in range(first, last, _LONGEST):
                    until = min(at + _LONGEST, last)
                    found.append(Sentence(section.name, at, until, text[at:until], begins_line))
                begins_line = False
            start, begins_line = end, begins_line or text[end - 1 : end] == "\n"
    return found
