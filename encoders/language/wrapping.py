"""Tells the line breaks that only wrap a sentence from those that end one."""

import re

from encoders.language.words import HAN

_FULL_LINE = 55
_LOWER_CASE = re.compile(r" {0,8}[a-z]")
_WRAPPED_CAPITALS = re.compile(rf"[^a-z\n]{{{_FULL_LINE}}}\n {{0,8}}[A-Z]{{2,30}}[ ,.]")
_MIN_COLUMNS = 36
_NEARLY_FULL = 0.8
_HEADING_ROOM = 12
"""Characters. A section's first line began with its heading."""
_HAN = re.compile(rf"[{HAN}]")
_OPENS_ANEW = re.compile(rf"\s*(?:[左右双两余•]|\(?\d{{1,2}}(?:\.(?!\d)|[、)])|[{HAN}]{{1,8}}:|$)")


def wraps(text: str, folded: str, span: tuple[int, int]) -> set[int]:
    """The offsets of the breaks within a sentence."""
    start, end = span
    breaks = [start + found.start() for found in re.finditer("\n", text[start:end])]
    english = {
        at for at in breaks if _LOWER_CASE.match(text, at + 1) or _WRAPPED_CAPITALS.match(text, max(at - _FULL_LINE, 0))
    }
    return english | _chinese_wraps(folded, span, breaks)


def _chinese_wraps(folded: str, span: tuple[int, int], breaks: list[int]) -> set[int]:
    """Chinese is wrapped anywhere, even within a word: at a full line, of a sentence that later gets its stop."""
    heading = folded[max(span[0] - _HEADING_ROOM, 0) : span[0]].rpartition("\n")[2]
    lines = (heading + folded[span[0] : span[1]]).split("\n")
    columns = [len(line) + len(_HAN.findall(line)) for line in lines]
    full = max(_MIN_COLUMNS, _NEARLY_FULL * max(columns))
    found: set[int] = set()
    runs_on = False
    for index in reversed(range(len(breaks))):
        following = lines[index + 1]
        stopped = runs_on or "。" in following or ";" in following
        chinese = columns[index] > len(lines[index])
        runs_on = stopped and chinese and columns[index] >= full and not _OPENS_ANEW.match(following)
        if runs_on:
            found.add(breaks[index])
    return found
