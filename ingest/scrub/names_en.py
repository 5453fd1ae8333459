"""Finds names in alphabetic script that no record announces. The less a name looks like one, the more cue it needs."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from ingest.scrub.lexicon import EN, GIVEN_NAMES, ZH, any_of, is_eponym, is_listed, is_mostly_a_name, is_ordinary
from ingest.scrub.text import NAME, Span, Text
from ingest.scrub.words_en import CREDENTIAL, LETTER, PERSON_VERB, names_a_thing


class Cue(IntEnum):
    NONE = 0
    HINT = 1  # "discussed with"
    ROLE = 2  # "her daughter"
    LABEL = 3  # "Signed by"
    TITLE = 4  # "Dr."


class Word(NamedTuple):
    start: int
    end: int
    written: str
    lower: str

    @property
    def is_initial(self) -> bool:
        return len(self.lower) == 1

    @property
    def is_capitalised(self) -> bool:
        return not self.written.islower() and not self.written.isupper()


_CUES = re.compile(
    rf"(?<![a-z\d])(?:(?P<TITLE>{any_of(EN['titles'])}(?:\.\s{{0,2}}|\s{{1,2}}))"
    rf"|(?P<LABEL>{any_of(EN['name_labels'])}(?:\(s\))? ?[:=]\s{{0,12}}|{any_of(EN['signing_verbs'])}\s{{1,2}}by[\s:]{{1,12}}|/e?s/ ?)"
    rf"|(?P<ROLE>{any_of(EN['relations'] | EN['contacts'])}(?: is|,)?\s{{1,2}}[(\"]?)"
    rf"|(?P<HINT>{any_of(EN['hints'])},?\s{{1,2}}))"
    rf"|(?P<CHINESE>{any_of(ZH['name_labels'] | {'患者', '病人'}, ' {0,2}')}[ :]{{0,4}})"
)
_CAPITAL = re.compile(r"(?<![A-Za-z\d'\[-])[A-Z]")
_WORD = re.compile(rf"{LETTER}{{1,30}}+(?:(?:-|'(?![sS]\b)){LETTER}{{1,30}}+){{0,3}}+(?!\d)")
_BETWEEN = re.compile(r"[ ^_]|(?<=\b[A-Za-z])\. ?|(?<=\bSt)\. |(?P<comma>, ?)")
_COORDINATED = re.compile(r"(?:,? and|,| &|;) |/")
_FIELD_END = re.compile(r"[ .]?(?:$|[\n\r\t,;(|]|  | ?[A-Za-z ]{2,20}[:#]| on \d| \d)")
_LETTERED = re.compile(rf"(?:\b{any_of(EN['lettered_things'])}[ -]|\d ?°?|\.)\Z")
_CLAUSE_END = re.compile(r" ?[,(]| from ")
_LOWER_CASE_PAIR = re.compile(r"(?<![A-Za-z'-])[a-z]{3,20}+(?= [a-z]{2})")
_MAX_WORDS = 6


def find_english_names(text: Text) -> Iterator[Span]:
    cues = dict(_cues(text))
    position = 0
    # People type queries in lower case, so a given name opens a candidate as a capital does.
    given = (match for match in _LOWER_CASE_PAIR.finditer(text.folded) if match[0] in GIVEN_NAMES)
    for start in sorted({*cues, *(match.start() for match in chain(_CAPITAL.finditer(text.folded), given))}):
        if start < position:
            continue
        cue = cues.get(start, Cue.NONE)
        words = _read(text, start, cue)
        if words and _is_name(text, words, cue):
            position = words[-1].end
            yield Span(start, position, NAME)
            if joint := _COORDINATED.match(text.lower, position):
                cues[joint.end()] = max(cues.get(joint.end(), Cue.NONE), min(cue, Cue.ROLE))


def _cues(text: Text) -> Iterator[tuple[int, Cue]]:
    for match in _CUES.finditer(text.lower):
        cue = Cue.__members__.get(match.lastgroup or "", Cue.LABEL)
        written = text.folded[match.start() : match.end()]
        # MR, MS and DR are also a modality or a disease, and "miss" is a verb.
        if cue == Cue.TITLE and (written.rstrip(". \r\n") in ("MR", "MS", "ms", "miss", "doctor") or written == "DR "):
            cue = Cue.ROLE
        yield match.end(), cue


def _read(text: Text, position: int, cue: Cue) -> list[Word]:
    """The longest run of words at the position that could be one name."""
    words: list[Word] = []
    after_comma = False
    while len(words) < _MAX_WORDS and (match := _WORD.match(text.folded, position)):
        word = Word(*match.span(), match[0], text.lower[match.start() : match.end()])
        if not _fits(text, word, words, cue) or (after_comma and not _is_given(word, cue)):
            break
        words.append(word)
        between = _BETWEEN.match(text.folded, word.end)
        after_comma = bool(between and between["comma"])
        if not between or (after_comma and sum(word.lower not in EN["particles"] for word in words) > 1):
            break
        position = between.end()
    while words and _dangles(text, words):
        words.pop()
    return words


def _fits(text: Text, word: Word, before: list[Word], cue: Cue) -> bool:
    if word.is_initial:
        return word.written.isupper() or (cue == Cue.TITLE and text.folded.startswith(".", word.end))
    if word.lower in EN["particles"]:
        return True
    full = [other for other in before if not other.is_initial and other.lower not in EN["particles"]]
    opens = not full and cue == Cue.TITLE
    if word.lower in EN["stops"]:
        wanted = opens or (cue >= Cue.LABEL and len(full) < 2) or (len(full) == 1 and full[0].lower in GIVEN_NAMES)
        return wanted and word.is_capitalised and is_listed(word.lower) and not text.folded.startswith(":", word.end)
    ordinary = is_ordinary(word.lower)
    if word.written.islower():
        all_lower = all(other.written.islower() for other in before)
        after_given = len(full) == 1 and not is_ordinary(full[0].lower) and full[0].lower in GIVEN_NAMES
        likely = (opens and is_listed(word.lower)) or (after_given and is_mostly_a_name(word.lower))
        return all_lower and (likely if ordinary else cue >= Cue.ROLE or is_listed(word.lower))
    if not ordinary or opens:
        return True
    if text.folded.startswith(":", word.end) and cue != Cue.TITLE:
        return False
    after_given = len(full) == 1 and full[0].lower in GIVEN_NAMES
    return is_listed(word.lower) or (cue >= Cue.LABEL and after_given and word.is_capitalised)


def _is_given(word: Word, cue: Cue) -> bool:
    """Whether the word can follow "Surname,"."""
    unknown = cue >= Cue.LABEL and not word.is_initial and not is_ordinary(word.lower)
    return word.lower in GIVEN_NAMES or unknown or (word.is_initial and cue == Cue.LABEL)


def _dangles(text: Text, words: list[Word]) -> bool:
    """Whether the last word belongs to what follows: an article, a credential's first letter or a loose particle."""
    last = words[-1]
    if last.is_initial:
        opens_phrase = last.lower in "ai" and text.folded[last.end : last.end + 2].strip().isalpha()
        return (
            opens_phrase
            or bool(
                CREDENTIAL.match(
                    text.lower, words[max(0, len(words) - 2)].start if text.lower[last.start - 1] == "." else last.start
                )
            )
            or text.lower.startswith(("/", "-", ":"), last.end)
        )
    return last.lower in EN["particles"] and last.written.islower()


def _is_name(text: Text, words: list[Word], cue: Cue) -> bool:
    start, end = words[0].start, words[-1].end
    full = [word for word in words if not word.is_initial and not (word.written in EN["particles"])]
    if cue == Cue.TITLE:
        return not text.lower.startswith("xx", start)
    if not full:
        return False
    unusual = [word for word in full if not is_ordinary(word.lower)]
    signed = bool(CREDENTIAL.match(text.lower, end)) and text.folded[end : end + 4].strip(", (")[:1].isupper()
    if cue == Cue.LABEL or signed:
        stands_alone = signed or len(words) > 1 or bool(_FIELD_END.match(text.folded, end))
        return (bool(unusual) or stands_alone) and (signed or not names_a_thing(text, start, end))
    if any(names_a_thing(text, start, word.end) for word in full):
        return False
    if PERSON_VERB.match(text.lower, end):
        cue = Cue.ROLE
    if len(words) == 1:
        return _is_lone_name(words[0], cue)
    return _is_initialled_name(text, words, full[0], cue) if len(full) == 1 else _is_full_name(words, full, cue)


def _is_lone_name(word: Word, cue: Cue) -> bool:
    given, listed = word.lower in GIVEN_NAMES, is_listed(word.lower)
    if is_ordinary(word.lower):
        likely = (word.is_capitalised and given) or (is_mostly_a_name(word.lower) and (word.is_capitalised or given))
        return cue == Cue.ROLE and likely and not word.written.islower()
    if cue == Cue.ROLE:
        return _is_telling(word) and len(word.lower) > 1 + word.written.isupper()
    if is_eponym(word.lower) or not _is_telling(word):
        return False
    return listed and word.is_capitalised if cue == Cue.HINT and not given else given and len(word.lower) > 3


def _is_initialled_name(text: Text, words: list[Word], word: Word, cue: Cue) -> bool:
    """Whether "K. King" or "Karen K." is meant, rather than "E. Coli" or "vitamin D. Small"."""
    if cue == Cue.ROLE:
        return _is_telling(word) or word.is_capitalised
    initial = words[0] if words[0].is_initial else words[-1]
    if not text.folded.startswith(".", initial.end) or text.follows(_LETTERED, initial.start):
        return cue == Cue.HINT and _is_telling(word) and is_listed(word.lower) and not is_eponym(word.lower)
    if not words[0].is_initial:
        return word.lower in GIVEN_NAMES and is_mostly_a_name(word.lower)
    if is_mostly_a_name(word.lower):
        return _is_telling(word) or is_listed(word.lower)
    return cue == Cue.HINT or bool(_CLAUSE_END.match(text.lower, word.end))


def _is_full_name(words: list[Word], full: list[Word], cue: Cue) -> bool:
    telling = sum(map(_is_telling, full))
    all_listed = all(is_listed(word.lower) for word in full)
    given_first = full[0].lower in GIVEN_NAMES and all_listed
    if full[0].written.islower():
        return given_first or (cue == Cue.ROLE and any(is_listed(word.lower) for word in full))
    if all(is_eponym(word.lower) for word in full) and not given_first and cue < Cue.ROLE:
        return False
    plain = sum(not is_mostly_a_name(word.lower) for word in full)
    if not telling:
        capitalised = all(word.is_capitalised for word in full)
        return given_first and (
            cue == Cue.ROLE or len(words) > len(full) or plain < capitalised + (cue == Cue.HINT) + (not plain)
        )
    named = any(word.lower in GIVEN_NAMES for word in full) or len(words) > len(full)
    return named or telling > 1 or cue > Cue.NONE or (not plain and any(is_listed(word.lower) for word in full))


def _is_telling(word: Word) -> bool:
    """Whether a word can only be a name. Capitals are mostly abbreviations, so a word in them must be long or listed."""
    return not is_ordinary(word.lower) and (
        word.is_capitalised or is_listed(word.lower) or (len(word.lower) > 5 and word.written.isupper())
    )
