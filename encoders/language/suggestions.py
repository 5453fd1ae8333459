"""Completes what is being typed with the lexicon's terms, in the language that it is typed in."""

from bisect import bisect_left
from functools import cached_property
from itertools import islice, takewhile

from encoders.language.lexicon_files import CONCEPTS, HEADS
from encoders.language.lexicon_index import Lexicon
from encoders.language.words import fold, is_han
from schemas.records.statements import Suggestion

_LONGEST_TERM = 60
_MOST_COMPARED = 2000


class Suggester:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    @cached_property
    def _terms(self) -> list[tuple[str, str, str]]:
        entries = (entry for entry in self._lexicon.entries.values() if entry.kind in CONCEPTS)
        return sorted({(fold(term), term, entry.name) for entry in entries for term in entry.terms})

    def suggest(self, typed: str, limit: int) -> list[Suggestion]:
        """The more of the typed text a term completes, the earlier it comes. An entry is offered once."""
        folded = fold(typed)
        found: dict[str, Suggestion] = {}
        for start in range(max(len(typed) - _LONGEST_TERM, 0), len(typed)):
            begins_word = is_han(folded[start]) or (folded[start].isalnum() and not _is_letter(folded[:start][-1:]))
            if begins_word and len(found) < limit:
                for _, term, name in self._completions(folded[start:]):
                    entry = self._lexicon.entries[name]
                    found.setdefault(name, Suggestion(typed[:start] + term, name, entry.label_zh, entry.kind))
        return list(found.values())[:limit]

    def _completions(self, prefix: str) -> list[tuple[str, str, str]]:
        """Findings before sites, names before synonyms, and the general before the special."""
        first = bisect_left(self._terms, (prefix,))
        fitting = takewhile(lambda row: row[0].startswith(prefix), islice(self._terms, first, first + _MOST_COMPARED))

        def order(row: tuple[str, str, str]) -> tuple[bool, bool, bool, int]:
            entry = self._lexicon.entries[row[2]]
            return row[0] != prefix, entry.kind not in HEADS, row[1] not in (entry.name, entry.label_zh), len(row[0])

        return sorted(fitting, key=order)


def _is_letter(character: str) -> bool:
    return character.isascii() and character.isalnum()
