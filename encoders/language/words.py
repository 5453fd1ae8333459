"""Splits text into words, Chinese characters, measurements and marks, without moving any offset."""

import re
import unicodedata
from functools import lru_cache

from opencc import OpenCC

HAN = "\u3400-\u9fff"
_NUMBER = r"(?:\d{1,4}(?:\.\d{1,3})?|(?<![a-z])\.\d{1,3})"
_UNIT = r"(?:[cm]m(?![a-wyz])|(?:centi|milli)met(?:er|re)s?|毫米|厘米|公分)"
PIECE = re.compile(
    rf"""(?P<placeholder>\[[a-z_]{{2,20}}\])
    |(?P<category>(?:(?P<system>bi|ti|lung|li|pi|o)[- ]?rads(?:-us)?[ :(®]{{0,3}}
        (?:category|score|分级|分类|评分)?[ :为]{{0,3}}(?:tr|lr-?)?|(?P<short>tr|lr-)(?=[1-5]))
        (?P<grade>(?:[0-6]|iv|v|i{{1,3}})[abcx]?)(?![a-z\d])[ ]?[类级分]?)
    |(?P<size>{_NUMBER}(?:[ ]?{_UNIT}?[ ]?(?:[x×*~-]|by|to|and|至|到)[ ]?{_NUMBER}){{0,2}}[- ]?{_UNIT})
    |(?P<han>[{HAN}])
    |(?P<word>[^\W\d_{HAN}]+(?:'[a-z]{{1,2}})?\d*|\d+(?:\.\d+)?)
    |(?P<mark>\(-\)|[.;!。•?,、:/<>≤≥=&+()\n])""",
    re.VERBOSE,
)
_PLURALS = (("ies", "y"), ("sses", "ss"), ("ches", "ch"), ("xes", "x"), ("oses", "osis"), ("ases", "asis"), ("ae", "a"))
_PAIRS = frozenset({"bases", "diaphragms", "hemidiaphragms"})
"""Plurals that mean both sides, and so have entries of their own."""
_SUFFIX = re.compile(r"(?<=[a-z]{4})(?:ations?|ated|ating|ments?|ing|ed|ies|ally|ly|al|ic|is|us|es|ae|(?<!s)s|[aeiy])$")


def _folding() -> dict[int, str]:
    table = {ord("’"): "'", ord("“"): '"', ord("”"): '"', ord("「"): '"', ord("」"): '"', ord("–"): "-", ord("\r"): " "}
    for code in (*range(0x41, 0x5B), *range(0xA0, 0x530), 0x3000, *range(0xFF01, 0xFF5F)):
        plain = unicodedata.normalize("NFKD", chr(code).lower())
        if all(unicodedata.combining(mark) for mark in plain[1:]):
            table[code] = plain[0]
    return table


def _simplifying() -> dict[int, str]:
    """Each character by itself, so that the result never depends on its neighbours."""
    characters = [chr(code) for code in range(0x4E00, 0xA000)]
    simple = OpenCC("t2s").convert("\n".join(characters)).split("\n")
    return {ord(old): new for old, new in zip(characters, simple, strict=True) if new != old and is_han(new)}


def is_han(text: str) -> bool:
    return "\u3400" <= text[:1] <= "\u9fff"


FOLDING = _folding() | _simplifying()


def fold(text: str) -> str:
    """Lower case, half width, simplified and without accents: one character for each of the original's."""
    return text.lower().replace("\r", " ") if text.isascii() else text.translate(FOLDING)


@lru_cache(maxsize=50_000)
def lemma(word: str) -> str:
    """The form that the lexicon is searched by: singular, in American spelling."""
    word = word.removesuffix("'s")
    if len(word) <= 3 or word in _PAIRS:
        return word
    for plural, singular in _PLURALS:
        if word.endswith(plural) and not word.endswith(("eases", "cases", "phases")):
            word = word.removesuffix(plural) + singular
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    return word.replace("ae", "e").replace("oe", "e").replace("tumour", "tumor") if len(word) > 4 else word


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Always a prefix of the word, so that a term can be found again in the text."""
    return _SUFFIX.sub("", word.removesuffix("'s")[:40])


def lemmas(term: str) -> tuple[str, ...]:
    return tuple(lemma(piece[0]) for piece in PIECE.finditer(fold(term)))


def millimetres(size: str) -> list[float]:
    """Each number of a measurement. One without a unit has that of the next."""
    found = []
    for number in re.finditer(_NUMBER, size):
        unit = re.search(_UNIT, size[number.end() :])
        found.append(round(float(number[0]) * (10 if unit and unit[0][0] in "c厘公" else 1), 2))
    return found


def category(piece: re.Match[str]) -> str:
    number, letter = piece["grade"].rstrip("abcx"), piece["grade"].lstrip("0123456iv")
    number = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}.get(number, number)
    system = piece["system"] or piece["short"][0] + "i"
    system = "Lung" if system == "lung" else system.upper()
    return f"{system}-RADS {number}{letter.upper()}"
