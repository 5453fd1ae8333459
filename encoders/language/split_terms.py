"""Finds the terms whose words a sentence has pulled apart: 密度普遍减低, "decreased in attenuation"."""

from dataclasses import replace

from encoders.language.lexicon_files import SITES
from encoders.language.lexicon_index import Lexicon
from encoders.language.tokens import JOINERS, Token, has, parts_of
from encoders.language.words import lemmas

_BETWEEN = frozenset({"filler", "severity", "verb", "article", "preposition", "side"})
_EXTENTS = ("diffuse", "focal", "heterogeneous", "homogeneous")
_SEQUENCES = ("t1", "t2", "stir", "flair", "weighted")
_WIDEST_GAP = 4
_VAGUE = frozenset({"word", "trend", "filler"})
_WHOLE = frozenset({"finding", "feature", "descriptor"})


def join_split_terms(lexicon: Lexicon, sentence: list[Token]) -> None:
    _name_the_parts(lexicon, sentence)
    _open_listed_terms(lexicon, sentence)
    for index, token in enumerate(sentence):
        # "Loss of the normal lordosis" calls nothing normal.
        before = (
            [other for other in sentence[max(index - 3, 0) : index] if other.kind != "article"]
            if token.text == "normal"
            else []
        )
        if before[1:] and before[-1].text == "of" and before[-2].kind in ("word", "finding") and sentence[index + 1 :]:
            token.kind = "filler"
    for index, last in enumerate(sentence):
        if last.kind in JOINERS or last.kind in _BETWEEN:
            continue
        for at in range(index - 1, max(index - _WIDEST_GAP - 2, -1), -1):
            first = sentence[at]
            if at < index - 1 and (first.kind in _VAGUE or last.kind in _VAGUE) and _join(lexicon, first, last):
                break
            if first.kind in SITES and not first.han and at and sentence[at - 1].kind == "trend":
                # "Increased thyroid uptake"
                continue
            if first.kind not in _BETWEEN and first.name not in _EXTENTS and first.text not in _SEQUENCES:
                break


def _join(lexicon: Lexicon, first: Token, last: Token) -> bool:
    """The later word becomes the term. A site stays what it is, and then the other word does."""
    one, other = lemmas(first.text), lemmas(last.text)
    name = lexicon.terms.get(one + other) or (None if last.han else lexicon.terms.get(other + one))
    if not name or lexicon.entries[name].kind not in _WHOLE:
        return False
    whole, part = (first, last) if last.kind in SITES else (last, first)
    whole.kind, whole.name = lexicon.entries[name].kind, name
    if part.kind not in SITES:
        part.kind, part.name = "word", name
    return True


def _open_listed_terms(lexicon: Lexicon, sentence: list[Token]) -> None:
    """In 侧隐窝及椎间孔狭窄 the narrowing is of both sites, although 椎间孔狭窄 is one term."""
    for index in reversed(range(2, len(sentence))):
        token = sentence[index]
        if token.kind != "finding" or not lexicon.entries[token.name].defined:
            continue
        before = [other.kind for other in sentence[max(index - 3, 0) : index] if other.kind != "side"]
        entry, parts = lexicon.entries[token.name], parts_of(lexicon, token.text)
        if before[-2:] in (["site", "and"], ["site", "or"]) and has(parts[:1], SITES):
            named = ((lexicon.entries[name].kind, name) for name in (entry.home, entry.parents[0]))
            sentence[index : index + 1] = [replace(token, kind=kind, name=name) for kind, name in named]


def _name_the_parts(lexicon: Lexicon, sentence: list[Token]) -> None:
    """A finding's name can hold half of its site's: "frontal sinusitis" is in the frontal sinus."""
    for index, token in enumerate(sentence):
        home = lexicon.home(token.name) if token.kind == "finding" and index and not token.han else ""
        for at in range(index - 1, max(index - 8, -1), -1) if home else ():
            before = sentence[at]
            if before.kind in ("and", "comma", "side"):
                continue
            name = lexicon.terms.get(lemmas(before.text) + lemmas(home)[-1:])
            if not name or lexicon.entries[name].kind not in SITES or not lexicon.is_a(name, home):
                break
            sentence[at] = replace(before, kind=lexicon.entries[name].kind, name=name)
