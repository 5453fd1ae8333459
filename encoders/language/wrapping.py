"""Tells the line breaks that only wrap a sentence from those that end one."""

import re

from encoders.language.words import HAN

_FULL_LINE = 55
_LOWER_CASE = re.compile(r" {0,8}[a-z]")
_WRAPPED_CAPITALS = re.compile(rf"[^a-z\n]{{{_FULL_LINE}}}\n {{0,8}}[A-Z]{{2,30}}[ ,.]")
_SHORTEST_LINE = 18
_NEARLY_FULL = 0.85
_HEADING_ROOM = 12
"""Characters. A section's first line began with its heading."""
_HAN = re.compile(rf"[{HAN}]")
_OPENERS = ("左", "右", "双", "两", "余")
_ITEM = re.compile(rf"\s*(?:•|\(?\d{{1,2}}(?:\.(?!\d)|[、)])|[{HAN}]{{1,8}}:|$)")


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
    full = _full_lines(lines)
    found: set[int] = set()
    runs_on = False
    for index in reversed(range(len(breaks))):
        following = lines[index + 1]
        stopped = runs_on or "。" in following or ";" in following
        # One long line may just lack its stop. Several of a length were cut to it.
        anew = _ITEM.match(following) or (len(full) < 3 and following.lstrip().startswith(_OPENERS))
        runs_on = stopped and index in full and not anew
        if runs_on:
            found.add(breaks[index])
    return found


def _full_lines(lines: list[str]) -> set[int]:
    """Some systems count characters, and some count a Chinese one as two columns."""
    lengths = [len(line) for line in lines]
    columns = [len(line) + len(_HAN.findall(line)) for line in lines]
    longest, widest = max(lengths), max(columns)
    return {
        index
        for index, (length, width) in enumerate(zip(lengths, columns, strict=True))
        if width > length >= _SHORTEST_LINE and max(length / longest, width / widest) >= _NEARLY_FULL
    }
