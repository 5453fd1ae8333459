"""Splits text into words, Chinese characters, measurements and marks, without moving any offset."""

import re
import unicodedata
from functools import lru_cache

from opencc import OpenCC

from encoders.language.levels import LEVELS, RANKS
from encoders.language.scales import SCALE, TNM

HAN = "\u3400-\u9fff"
_NUMBER = r"(?:\d{1,4}(?:\.\d{1,3})?|(?<![a-z])\.\d{1,3})"
_UNIT = r"(?:[cm]m(?![a-wyz])|(?:centi|milli)met(?:er|re)s?|毫米|厘米|公分)"
_SUV = r"(?:max(?:imum|imal)? |peak |最大)?(?:suv|standardi[sz]ed uptake value|标准(?:化)?摄取值)"
_BEFORE_SUV = (
    r"(?:[ _:=()~]|max(?:imum)?|peak|suv|values?|of|is|was|measures|measuring|approximately"
    r"|about|最大|值|约|为|达){0,10}"
)
_COMPARED = r"(?:[<>]=?|[≤≥]|over|under|above|below|at least|at most|up to|(?:greater|more|less) than|[大小]于|超过)"
PIECE = re.compile(
    # Most places are a space, which this passes before each pattern is tried on it.
    "(?! )(?:%s)"  # noqa: UP031
    % "|".join(
        f"(?P<{name}>{pattern})"
        for name, pattern in {
            "placeholder": r"\[[a-z_]{2,20}\]",
            "levels": rf"(?=[ctl颈胸腰] ?\d){LEVELS}",
            "ranks": rf"(?=[\d第]|[fstne][ieohl][rcifuxvgne])(?:{RANKS})",
            "tnm": rf"(?=[ycprmtn]{{1,3}}[\dix]|t?.?stage|分期)(?:{TNM})",
            "category": SCALE,
            "suv": rf"(?=[mps最标]){_SUV}{_BEFORE_SUV}(?:{_COMPARED} ?)?{_NUMBER}(?: ?(?:[-~]|to) ?{_NUMBER})?",
            "size": rf"(?=[\d.]){_NUMBER}(?: ?{_UNIT}? ?(?:[x×*~-]|by|to|and|至|到) ?{_NUMBER}){{0,2}}[- ]?{_UNIT}",
            "percent": rf"(?=[\d.]){_NUMBER}(?: ?%? ?(?:[-~至到]|to|and) ?{_NUMBER})? ?(?:%|percent)",
            "han": f"[{HAN}]",
            "word": rf"\d{{1,2}}(?:st|nd|rd|th)\b|[^\W\d_{HAN}]+(?:'(?:clock|[a-z]{{1,2}}))?\d*|\d+(?:\.\d+)?",
            "mark": r"\(-\)|[.;!。•?,、:/<>≤≥=&+()\n]",
        }.items()
    )
)
_ENDING = re.compile(
    r"(?<=[a-z]{4})(?:[ai]?t?ions?|ated|ating|ate|ments?|ing|ed|[ae]n(?:t|ce|cy)|ness|ity|(?:i?c?al|ar|ous)?ly"
    r"|[ie]?al|ical|ar|ary|[ie]?ous|(?<=o)(?:sis|tic)|ic|i?um|i?us|(?<!it)is|on|ia|[aeiy])$"
)
_PLAIN_TERM = re.compile(r"((?!.*\b(?:grade|type|stage)\b)[a-z ]+)|[^\x00-\u33ff\ua000-\uffff度]+")
_PLURALS = (
    ("ies", "y"),
    ("sses", "ss"),
    ("ches", "ch"),
    ("xes", "x"),
    ("oses", "osis"),
    ("ases", "asis"),
    ("ae", "a"),
    ("nuses", "nus"),
    ("ramina", "ramen"),
)
_LATIN_PLURALS = ("sci", "chi", "uli", "mbi", "oli", "ulci", "gyri")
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
    if word.endswith(_LATIN_PLURALS):
        return word[:-1] + "us"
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


@lru_cache(maxsize=50_000)
def root(word: str) -> str:
    """What a word shares with its other forms: `necro` for necrosis and necrotic, `bulg` for bulge and bulging."""
    bare = _ENDING.sub("", lemma(word)[:40])
    return bare[:-1] if len(bare) > 4 and bare[-1] == bare[-2] else bare


def is_abbreviation(term: str) -> bool:
    """One word with two capitals or more. It is never stemmed, and a report must write it in that case."""
    return term.isascii() and term.isalnum() and sum(map(str.isupper, term)) > 1 and len(lemmas(term)) == 1


@lru_cache(maxsize=20_000)
def lemmas(term: str) -> tuple[str, ...]:
    if plain := _PLAIN_TERM.fullmatch(term):
        # Nearly every term is such, and loading the lexicon is mostly this.
        return tuple(map(lemma, term.split())) if plain[1] else tuple(term.translate(FOLDING))
    return tuple(lemma(piece[0]) for piece in PIECE.finditer(fold(term)))


@lru_cache(maxsize=50_000)
def pieces_of(text: str) -> tuple[str, ...]:
    """The words, numbers and Chinese characters of a folded text."""
    return tuple(re.findall(rf"[{HAN}]|[^\W_{HAN}]+", text.replace("'s", "")))


def millimetres(size: str) -> list[float]:
    """Each number of a measurement. One without a unit has that of the next."""
    found = []
    for number in re.finditer(_NUMBER, size):
        unit = re.search(_UNIT, size[number.end() :])
        found.append(round(float(number[0]) * (10 if unit and unit[0][0] in "c厘公" else 1), 2))
    return found


def numbers(measure: str) -> list[float]:
    return [float(number) for number in re.findall(_NUMBER, measure)]
