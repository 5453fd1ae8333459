"""Finds the names that a study's records give, in any order, case, spacing or script."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import permutations

from ingest.scrub import pinyin
from ingest.scrub.lexicon import EN, ZH, any_of, is_ordinary
from ingest.scrub.text import HAN, NAME, Span, Text
from ingest.scrub.words_en import CREDENTIAL, LETTER, PERSON_VERB, is_used_as_eponym
from ingest.scrub.words_zh import GIVEN, NEVER_GIVEN, PERSON_BEFORE, PERSON_WORD, SURNAMES, TITLE, surname_length

_WORD = re.compile(rf"{LETTER}+(?:'(?!s\b){LETTER}+)?")
_HAN = re.compile(f"[{HAN}]")
_NOT_NAMES = {"unknown", "anonymous", "anonymized", "none", "name", "patient", "ii", "iii", "iv"}
_NOT_NAMES |= {*EN["titles"], *(credential.replace(".", "") for credential in EN["credentials"] - {"d.o"})}
_JOINT = re.compile(r"[.,]? {0,3}|[\^_/-]|\r?\n")
_TITLE_BEFORE = re.compile(rf"\b(?:{any_of(EN['titles'] - {'mr', 'ms'})}\.?|m[rs]\.|name ?:|patient ?:) {{0,3}}\Z")
_SENTENCE_START = re.compile(r"(?:\A|[.:;!?\n\r•*)-])[ \t\"(]{0,8}\Z")
_CLINICAL_NOUN = re.compile(rf"[ -]{any_of(EN['clinical_nouns'] | EN['eponym_heads'])}(?![a-z])|-[a-z]")
_POSSESSIVE = re.compile(r"'s\b| (?:was|has|had|is) (?:an? \d|scanned|imaged|seen (?:by|in clinic))")
_MAX_PARTS = 4


class KnownNames:
    def __init__(self, names: Iterable[str], transliterate: bool = True) -> None:
        self._names = tuple(names)
        self._transliterate = transliterate

    def find(self, text: Text) -> Iterator[Span]:
        if self._names:
            yield from self._find_alphabetic(text)
        if self._names and text.has_han:
            yield from self._find_characters(text)

    @cached_property
    def _folded(self) -> list[str]:
        # DICOM parts a name's alphabetic, ideographic and phonetic forms with "=" (PS3.5 6.2.1).
        return [form for name in self._names for form in Text(name).lower.split("=")]

    @cached_property
    def _chinese(self) -> set[str]:
        """Names in characters. Each part of one such as 阿依古丽·买买提 is also a name."""
        forms = {part for name in self._folded for part in (name, *name.split("·"))}
        return {"".join(_HAN.findall(form)) for form in forms} - {""}

    @cached_property
    def _parts(self) -> list[list[str]]:
        """The words of each name in alphabetic script."""
        names = [[word.replace("'", "") for word in _WORD.findall(name)] for name in self._folded]
        return [kept for words in names if (kept := [word for word in words if word not in _NOT_NAMES])]

    @cached_property
    def _spelled(self) -> list[list[str]]:
        """The names in characters, as surname and given name in pinyin."""
        cuts = (
            (name, surname_length(name) or 1) for name in self._chinese if self._transliterate and 1 < len(name) < 5
        )
        return [
            [a, b] for name, cut in cuts for a in pinyin.spellings(name[:cut]) for b in pinyin.spellings(name[cut:])
        ]

    @cached_property
    def _words(self) -> set[str]:
        return {word for words in self._parts + self._spelled for word in words if len(word) > 1}

    @cached_property
    def _joined(self) -> set[str]:
        """Parts written without a space, as in `ZHANGSAN`, `Xiaoming` and `jsmith`."""
        joined: set[str] = set()
        for words in self._parts + self._spelled:
            full = [word for word in words if len(word) > 1][:_MAX_PARTS]
            joined.update("".join(order) for size in (2, 3) for order in permutations(full, size))
            joined.update(a[0] + b for a, b in permutations(full, 2) if len(b) > 3 and not is_ordinary(a[0] + b))
        return joined

    def _find_alphabetic(self, text: Text) -> Iterator[Span]:
        matches = list(_WORD.finditer(text.lower))
        if not matches:
            return
        words = [match[0].replace("'", "") for match in matches]
        hits = self._hits(text, matches, words)
        initials = {word[0] for words in self._parts + self._spelled for word in words}
        for first, last in _runs(text, matches, hits):
            count = last - first + 1
            while first and _is_attached(text, matches[first - 1], matches[first], matches[first - 1], initials):
                first -= 1
            while last + 1 < len(words) and _is_attached(
                text, matches[last], matches[last + 1], matches[last + 1], initials
            ):
                last += 1
            start, end = matches[first].start(), matches[last].end()
            if _is_meant(text, start, end, words[first : last + 1], count):
                yield Span(start, end, NAME)

    def _hits(self, text: Text, matches: list[re.Match[str]], words: list[str]) -> list[int]:
        """The words that are a part of a name, alone or joined with the next (`Xiao Ming`, `S M I T H`)."""
        known = self._words | self._joined
        prefixes = {word[:size] for word in known for size in range(1, min(len(word), 30))}
        hits: set[int] = set()
        for first, joined in enumerate(words):
            if joined in known:
                hits.add(first)
            last = first
            while joined in prefixes and last + 1 < len(words) and _adjacent(text, matches[last], matches[last + 1]):
                last += 1
                joined += words[last]
                if joined in known and not (text.folded[matches[first].start()].islower() and is_ordinary(words[last])):
                    hits.update(range(first, last + 1))
        return sorted(hits)

    def _find_characters(self, text: Text) -> Iterator[Span]:
        matches = list(_HAN.finditer(text.folded))
        squeezed = "".join(match[0] for match in matches)
        for at, size in self._candidates(squeezed):
            start, end = matches[at].start(), matches[at + size - 1].end()
            name = squeezed[at : at + size]
            if text.folded[start:end].translate(_SPACERS) == name and _is_meant_in_characters(text, start, end, name):
                yield Span(start, end, NAME)

    def _candidates(self, squeezed: str) -> Iterator[tuple[int, int]]:
        """The place and length of each name, or given name alone, in a text of only characters."""
        given = {name[cut:] for name in self._chinese if len(name) - (cut := surname_length(name) or 1) == 2}
        known = self._chinese | {name for name in given if not NEVER_GIVEN.intersection(name)}
        firsts, sizes = {name[0] for name in known}, {len(name) for name in known}
        sounds = self._joined | self._words if self._transliterate and self._parts else set()
        for at, character in enumerate(squeezed):
            if character in firsts:
                yield from (
                    (at, size) for size in sizes if at + size <= len(squeezed) and squeezed[at : at + size] in known
                )
            if sounds and (character in SURNAMES or squeezed[at : at + 2] in SURNAMES):
                yield from ((at, size) for size in _sound_alikes(squeezed[at : at + 4], sounds))


_SPACERS = str.maketrans("", "", " \t^·_\r\n")


def _sound_alikes(characters: str, sounds: set[str]) -> Iterator[int]:
    if any(sound.startswith(pinyin.readings(characters[0])) for sound in sounds):
        for size in range(2, len(characters) + 1):
            if (
                len(NEVER_GIVEN.intersection(characters[1:size])) < size - 1
                and pinyin.spellings(characters[:size]) & sounds
            ):
                yield size


def _adjacent(text: Text, left: re.Match[str], right: re.Match[str]) -> bool:
    joint = _JOINT.fullmatch(text.lower, left.end(), right.start())
    return bool(joint and (len(left[0]) == 1 or not joint[0].startswith(".")))


def _runs(text: Text, matches: list[re.Match[str]], hits: list[int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for hit in hits:
        follows = runs and runs[-1][1] == hit - 1 and _adjacent(text, matches[hit - 1], matches[hit])
        # In "Mr. White, white matter is normal", the name ends where the case changes.
        if follows and (
            text.folded[matches[hit].start()].isupper() >= text.folded[matches[hit - 1].start()].isupper()
            or not is_ordinary(matches[hit][0])
        ):
            runs[-1] = (runs[-1][0], hit)
        else:
            runs.append((hit, hit))
    return runs


def _is_attached(
    text: Text, left: re.Match[str], right: re.Match[str], word: re.Match[str], initials: set[str]
) -> bool:
    """Whether `word`, one of the two neighbours, is an initial of the name beside it."""
    if word[0] not in initials or not _adjacent(text, left, right) or not text.folded[word.start()].isupper():
        return False
    after = text.lower[word.end() : word.end() + 1]
    if after.isdecimal() or after in ("-", "/", ":") or CREDENTIAL.match(text.lower, word.start()):
        return False
    return after == "." or word[0] not in "ai"


def _is_meant(text: Text, start: int, end: int, words: list[str], parts: int) -> bool:
    """Whether words of a known name stand for the person here, rather than for white matter or a Foley catheter."""
    if text.follows(_TITLE_BEFORE, start) or PERSON_VERB.match(text.lower, end) or CREDENTIAL.match(text.lower, end):
        return len(words) > 1 or words[0] not in EN["stops"] or text.follows(_TITLE_BEFORE, start)
    written = text.folded[start:end]
    if len(words) == 1 and is_used_as_eponym(text, start, end):
        return False
    if any(len(word) > 2 and not is_ordinary(word) and word not in EN["particles"] for word in words):
        return True
    if len(words) > 1:
        return not (_CLINICAL_NOUN.match(text.lower, end) and (written[1:].islower() or parts == 1))
    if _POSSESSIVE.match(text.lower, end):
        return words[0] not in EN["stops"] or written.istitle()
    if _CLINICAL_NOUN.match(text.lower, end) or written.islower() or words[0] in EN["stops"]:
        return False
    if written.isupper():
        return (
            len(written) > 2
            and text.folded[max(0, start - 12) : start].rstrip()[-1:].islower()
            or _ends_label(text, end)
        )
    return not text.follows(_SENTENCE_START, start) or not is_ordinary(words[0]) or len(written) == len(text.folded)


def _ends_label(text: Text, end: int) -> bool:
    """Whether the word closes a short label, where names get typed, as in `CT CHEST WHITE`."""
    return end == len(text.folded) <= 64


def _is_meant_in_characters(text: Text, start: int, end: int, name: str) -> bool:
    """Whether the characters stand for the person here, rather than for 高信号 or 白质."""
    if TITLE.match(text.folded, end):
        return True
    before, after = text.folded[start - 1 : start], text.folded[end : end + 1]
    alone = not _HAN.match(before) and not _HAN.match(after)
    announced = text.follows(PERSON_BEFORE, start) and (not _HAN.match(after) or after in NEVER_GIVEN - {"号", "度"})
    if len(name) == 1:
        return alone or (announced and not _HAN.match(after))
    if len(name) > 2 and surname_length(name):
        return True
    if name in ZH["ordinary_words"] or (
        not surname_length(name) and not GIVEN.issuperset(name) and len(name) == 2 and name in ZH["following_words"]
    ):
        return alone or announced or bool(PERSON_WORD.match(text.folded, end))
    return announced or before + name[0] not in ZH["ordinary_words"] or name[-1] + after not in ZH["ordinary_words"]
