"""Cuts a run of words into the lexicon's terms, after writing out the terms that share words with a neighbour."""

from collections.abc import Sequence
from typing import NamedTuple

from encoders.language.lexicon_files import HEADS, SITES, Entry
from encoders.language.lexicon_index import Lexicon
from encoders.language.words import is_han

_TERM, _LONE_CHARACTER, _UNKNOWN, _SHARED = 100, 115, 150, 60
"""What each costs. The cheapest cut is taken."""
_JOINERS = frozenset({"and", "or", "/", "&", ",", "、", "及", "和", "与", "或"})
_POSITIONS = "内外上中下前后"
_LONGEST_PART = 4
_MOST_SHARED = 3


class Segment(NamedTuple):
    start: int
    end: int
    entry: Entry | None


def segments(lexicon: Lexicon, words: Sequence[str], *, longest: int | None = None) -> list[Segment]:
    """`longest` limits a term's length, so that a term can be cut into its parts."""
    if longest or any(map(is_han, words)):
        return _cheapest(lexicon, words, longest or len(words))
    found, start = [], 0
    while start < len(words):
        entry, end = lexicon.term_at(words, start)
        found.append(Segment(start, end, entry))
        start = end
    return found


def _cheapest(lexicon: Lexicon, words: Sequence[str], longest: int) -> list[Segment]:
    """Chinese has no spaces, and the longest term may cross a word's end. A site may also share its end
    with the next term: 腰椎管狭窄 is 腰椎 and 椎管狭窄.
    """
    count = len(words)
    terms = [[(end, entry) for end, entry in lexicon.terms_at(words, at) if end - at <= longest] for at in range(count)]
    costs = [0] * (count + 1)
    best: list[tuple[Segment, ...]] = [()] * count
    for start in reversed(range(count)):
        cost, cut = _UNKNOWN + costs[start + 1], (Segment(start, start + 1, None),)
        choice: tuple[Segment, ...] = cut
        for end, entry in terms[start]:
            own = _LONE_CHARACTER if end == start + 1 else _TERM
            # Of two cuts that cost the same, the one that begins with a whole site is right more often.
            own -= entry.kind in SITES and end > start + 1
            if own + costs[end] <= cost:
                cost, choice = own + costs[end], (Segment(start, end, entry),)
            for at in (
                range(max(start + 1, end - _MOST_SHARED), end)
                if entry.kind == "site" and is_han(words[end - 1])
                else ()
            ):
                # A shared word costs nothing, and gives the more exact reading: 髂总动脉 and 动脉瘤.
                is_word = at < end - 1 and any(stop == end and inner.kind in SITES for stop, inner in terms[at])
                for further, other in terms[at] if is_word or at == end - 1 else ():
                    # 颈椎 and 椎间盘骨赘 are likelier than a lone 颈.
                    is_cheap = is_word or (end == start + 2 and further > end + 1 and terms[start][0][0] == start + 1)
                    shared = own + (-2 if is_cheap else _SHARED) + _TERM + costs[further]
                    if further > end and shared < cost and (other.kind in SITES or other.kind in HEADS):
                        cost, choice = shared, (Segment(start, end, entry), Segment(end, further, other))
        costs[start], best[start] = cost, choice
    found: list[Segment] = []
    while (start := found[-1].end if found else 0) < count:
        found += best[start]
    return found


def written_out(lexicon: Lexicon, words: Sequence[str]) -> list[tuple[str, int]]:
    """Writes "medial and lateral menisci" and 肝内外胆管 as two names each. Each word comes with its old index.

    The words are taken from the end, so that a list of three borrows from a neighbour that is already whole.
    """
    rest: list[tuple[str, int]] = []
    for at in reversed(range(len(words))):
        if rest[1:] and (rest[-1][0] in _JOINERS or lexicon.are_rivals(words[at], rest[-1][0], rest[-2][0])):
            joined = rest[-1][0] in _JOINERS
            after = [word for word, _ in rest[-1 - joined : -2 * _LONGEST_PART - 2 : -1]]
            before = words[max(at + 1 - _LONGEST_PART, 0) : at + 1]
            if not (rest[-1][0] == "," and is_han(words[at])) and (shared := _shared(lexicon, before, after, joined)):
                joiner = rest.pop() if joined else ("、", -1)
                rest += [(word, rest[-1][1]) for word in reversed(shared[0])]
                rest += [joiner, *((word, at) for word in reversed(shared[1]))]
        rest.append((words[at], at))
    return rest[::-1]


def _shared(
    lexicon: Lexicon, before: Sequence[str], after: Sequence[str], joined: bool
) -> tuple[Sequence[str], Sequence[str]] | None:
    """The beginning that the second name borrows from the first, and the ending that the first borrows."""

    def site_ends(words: Sequence[str]) -> list[int]:
        """Not of a class of sites: the 血管 of 肝血管瘤 does not make a 肝管 of the liver."""
        found = lexicon.terms_at(words, 0)
        return [
            end
            for end, entry in found
            if entry.kind in SITES and (lexicon.is_organ(entry.name) or not is_han(words[0]) or words[0] in _POSITIONS)
        ]

    for length in range(len(before), 0, -1):
        first = before[-length:]
        if (
            not joined
            and length > 1
            and any(e.kind == "side" and end == length for end, e in lexicon.terms_at(first, 0))
        ):
            return None
        if not joined and any(end > length for end, _ in lexicon.terms_at([*first, *after], 0)):
            return None
        for own in (1, 2) if joined else (1,):
            for end in reversed([end - length for end in site_ends([*first, *after[own:]]) if end > length]):
                for borrowed in (first[: max(length - own, 0)], ()):
                    if len(borrowed) + own + end in site_ends([*borrowed, *after]):
                        return borrowed, after[own : own + end]
        if length > 1 and is_han(first[-1]) and length in site_ends(first):
            return None
    return None
