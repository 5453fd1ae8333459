"""The word lists in `lexicons/`, and what they say of a word."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

from encoders.language import lexicon_files


def _read(name: str) -> str:
    return (files("ingest.deid.text") / "lexicons" / name).read_text("utf-8")


def _entries(text: str) -> frozenset[str]:
    lines = (line for line in text.splitlines() if not line.startswith("#"))
    return frozenset(entry.replace("_", " ") for line in lines for entry in line.split())


def _table(name: str) -> dict[str, frozenset[str]]:
    return {key: _entries(text) for key, text in tomllib.loads(_read(name)).items()}


def _search_terms() -> list[str]:
    """The terms of the search's own lexicon of findings and anatomy, whose words all count as clinical."""
    paths = Path(lexicon_files.__file__).with_name("lexicon").glob("*.txt")
    return [term for path in paths for entry in lexicon_files.read_entries(path) for term in entry.terms]


EN = _table("english.toml")
ZH = _table("chinese.toml")
SEARCH_TERMS = _search_terms()
_TERMS = " ".join(SEARCH_TERMS)
GIVEN_NAMES = _entries(_read("given_names.txt")) | EN["given_words"]
NAMES = GIVEN_NAMES | _entries(_read("surnames.txt")) | EN["everyday_names"]
EPONYMS = _entries(_read("eponyms.txt"))
PLACES = _entries(_read("places.txt"))
DISTRICTS = _entries(_read("districts.txt"))
# An abbreviation such as LAO says nothing of the name Lao.
_TERM_WORDS = frozenset(word.lower() for word in re.findall(r"\b[A-Za-z][a-z]{2,}\b", _TERMS))
_TERM_WORDS |= _entries(_read("drugs.txt"))
CLINICAL = _entries(_read("clinical.txt")) | (_TERM_WORDS - NAMES - EPONYMS - EN["place_words"])
WORDS = _entries(_read("english.txt")) | CLINICAL | EN["countries"]
CLINICAL_CHINESE = ZH["ordinary_words"] | frozenset(re.findall("[一-鿿]{2,}", _TERMS))
CLINICAL_CHARACTERS = frozenset(re.findall("[一-鿿]", _TERMS))
SURNAMES_BY_RANK = "".join(tomllib.loads(_read("chinese.toml"))["surname_characters"].split())
_SECTIONS = tomllib.loads((files("ingest") / "formats" / "headings.toml").read_text("utf-8"))["headings"]
HEADINGS = frozenset(" ".join(heading.split()) for listed in _SECTIONS.values() for heading in listed.split(","))
ZH["given_characters"] = ZH["common_given_characters"] | _entries(_read("given_characters.txt"))
ZH["traditional"] = _entries(_read("traditional.txt"))
ZH["unlikely_characters"] = _entries(_read("unlikely_characters.txt"))


@cache
def chinese_counts() -> dict[str, int]:
    """The base-2 logarithm of each word's count. A site without Chinese never loads them."""
    lines = (line.split() for line in _read("chinese.txt").splitlines() if not line.startswith("#"))
    return {word: int(count) for count, *words in lines for word in words}


def characters(key: str) -> frozenset[str]:
    return frozenset("".join(ZH[key]))


def any_of(entries: Iterable[str], gap: str = "") -> str:
    """A pattern for the longest of the entries, with `gap` allowed between characters.

    It is shaped as a trie, since `re` would try a flat list entry by entry at every position.
    """
    branches = []
    for first, group in groupby(sorted(entries), key=lambda entry: entry[0]):
        rests = [entry[1:] for entry in group]
        rest = gap + any_of(filter(None, rests), gap) if any(rests) else ""
        if rest and "" in rests:
            rest = f"(?:{rest})?"
        branches.append((r"\s{1,3}" if first == " " else re.escape(first)) + rest)
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


_MEDICAL = re.compile(
    rf"{any_of(EN['medical_stems'])}[a-z]{{2,30}}{any_of(EN['latin_endings'] | EN['word_endings'])}"
    rf"|[a-z]{{4,30}}{any_of(EN['medical_endings'])}"
)


def is_in_dictionary(word: str) -> bool:
    if "-" in word and word not in WORDS:
        return all(map(is_in_dictionary, word.split("-")))
    singulars = (word[:-1], word.removesuffix("ies") + "y")
    plural = word.endswith("s") and not WORDS.isdisjoint(singulars) and word not in NAMES
    # XXXX is someone else's redaction.
    return word in WORDS or plural or word in EN["stops"] or "xxx" in word


def is_ordinary(word: str) -> bool:
    """Whether a lower-case word has a use other than as a name: it is in the dictionary, or has a medical shape."""
    if is_in_dictionary(word):
        return True
    if "-" in word:
        parts = word.split("-")
        return all(map(is_ordinary, parts)) or any(is_ordinary(part) and not is_listed(part) for part in parts)
    return word not in NAMES and bool(_MEDICAL.fullmatch(word))


_REPORT_LISTS = (
    "stops", "titles", "relations", "contacts", "name_labels", "generic_places", "countries", "eponym_heads", "units",
    "clinical_nouns", "clinical_names", "lettered_things", "numbered_things", "id_labels",
)  # fmt: skip
_REPORT_WORDS = (CLINICAL - NAMES).union(" ".join(HEADINGS).lower().split(), *(EN[key] for key in _REPORT_LISTS))


def is_clinical(word: str) -> bool:
    """Whether a lower-case word is usual in reports, so that a capital letter does not suggest a name."""
    if word in EN["everyday_names"] or word in EN["given_words"]:
        return False
    # One more letter makes a plural or a Latin form of a long word, but a name of a short one: pit, Pita.
    inflected = word[:-1] in _REPORT_WORDS and (word.endswith("s") or len(word) > 6)
    known = word in _REPORT_WORDS or (word not in NAMES and (inflected or _MEDICAL.fullmatch(word)))
    return bool(known) or "xxx" in word or ("-" in word and all(map(is_clinical, word.split("-"))))


_LONG_REPORT_WORDS = sorted(word for word in _REPORT_WORDS | CLINICAL if len(word) > 6)


def is_misspelt(word: str) -> bool:
    """Whether a lower-case word that no list holds is one typing error away from a clinical one."""
    return bool(process.extractOne(word, _LONG_REPORT_WORDS, scorer=OSA.distance, score_cutoff=1))


def is_listed(word: str) -> bool:
    """Whether a lower-case word is in the lists of names."""
    return all(part in NAMES or part in EN["particles"] for part in word.replace("'", "").split("-"))


def is_mostly_a_name(word: str) -> bool:
    """Whether a lower-case word, if written with a capital, is more likely a name than anything in a report."""
    return not is_ordinary(word) or (is_listed(word) and word not in EN["clinical_names"] and word not in EN["stops"])


def can_be_a_surname(word: str) -> bool:
    """Whether a lower-case word is a name if it stands where one is expected: "Stone" is, and "Chest" is not."""
    return is_mostly_a_name(word) or word in EN["everyday_names"]


def is_eponym(word: str) -> bool:
    return word in EPONYMS or all(part in EPONYMS for part in word.split("-"))
