"""Forgives typing errors in English terms."""

from functools import cache

from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

from encoders.language.lexicon_files import CONCEPTS
from encoders.language.lexicon_index import Lexicon
from encoders.language.words import PIECE, lemma, lemmas, stem

_SHORTEST = 5
_LONG = 8
"""From this many letters on, two slips are forgiven."""
_OPPOSED = ("hypo", "hyper", "intra", "inter", "extra", "infra", "supra", "micro", "macro", "non", "un")


@cache
def _english_words() -> SpellChecker:
    """A real word is no typing error, however near a term: dysphagia is not dysplasia."""
    return SpellChecker()


class Speller:
    def __init__(self, lexicon: Lexicon) -> None:
        self._english = _english_words()
        self._known = {word for term in lexicon.terms for word in term} | set(map(str.lower, lexicon.abbreviations))
        self._lexicon = lexicon
        self._stems = set(map(stem, self._known))
        kinds = CONCEPTS | {"shorthand", "side", "trend", "severity"}
        terms = [term for term, name in lexicon.terms.items() if lexicon.entries[name].kind in kinds]
        self._words = sorted({word for term in terms for word in term if len(word) >= _SHORTEST})
        self._words += ["without", "normal"]

    def corrections(self, folded: str) -> dict[str, str]:
        words = {piece[0] for piece in PIECE.finditer(folded) if piece[0].isascii() and piece[0].isalpha()}
        unknown = [word for word in sorted(words) if len(word) >= _SHORTEST and lemma(word) not in self._known]
        unknown = [word for word in unknown if word not in self._english and not self._lexicon.inflected(word)]
        return {word: meant for word in unknown if (meant := self._nearest(lemmas(word)[0]))}

    def _nearest(self, word: str) -> str | None:
        slips = 2 if len(word) >= _LONG else 1
        for meant, distance, _ in process.extract(word, self._words, scorer=OSA.distance, score_cutoff=slips):
            opposite = _prefix(word) and _prefix(word) != _prefix(meant)
            another_word = stem(word) in self._stems and stem(word) != stem(meant)
            if not opposite and not another_word and (distance == 1 or word[:2] == meant[:2]):
                return str(meant)
        return None


def _prefix(word: str) -> str:
    return next((prefix for prefix in _OPPOSED if word.startswith(prefix)), "")
