"""Finds names in alphabetic script that no record announces. The less a name looks like one, the more cue it needs."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ingest.scrub.lexicon import EN, GIVEN_NAMES, ZH, any_of, is_eponym, is_listed, is_ordinary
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
    rf"|(?P<ROLE>{any_of(EN['relations'])}(?: is|,)?\s{{1,2}}[(\"]?)"
    rf"|(?P<HINT>{any_of(EN['hints'])},?\s{{1,2}}))"
    rf"|(?P<CHINESE>{any_of(ZH['name_labels'] | {'患者', '病人'}, ' {0,2}')}[ :]{{0,4}})"
)
_CAPITAL = re.compile(r"(?<![A-Za-z\d'\[-])[A-Z]")
_WORD = re.compile(rf"{LETTER}{{1,30}}+(?:(?:-|'(?![sS]\b)){LETTER}{{1,30}}+){{0,3}}+(?!\d)")
_BETWEEN = re.compile(r"[ ^_]|(?<=\b[A-Za-z])\. ?|(?<=\bSt)\. |(?P<comma>, ?)")
_COORDINATED = re.compile(r"(?:,? and|,| &|;) |/")
_FIELD_END = re.compile(r"[ .]?(?:$|[\n\r\t,;(|]|  | ?[A-Za-z ]{2,20}[:#]| on \d| \d)")
_MAX_WORDS = 6


def find_english_names(text: Text) -> Iterator[Span]:
    cues = dict(_cues(text))
    position = 0
    for start in sorted({*cues, *(match.start() for match in _CAPITAL.finditer(text.folded))}):
        if start < position:
            continue
        cue = cues.get(start, Cue.NONE)
        words = _read(text, start, cue)
        if words and _is_name(text, words, cue):
            position = words[-1].end
            yield Span(start, position, NAME)
            if joint := _COORDINATED.match(text.folded, position):
                cues.setdefault(joint.end(), min(cue, Cue.ROLE))


def _cues(text: Text) -> Iterator[tuple[int, Cue]]:
    for match in _CUES.finditer(text.lower):
        cue = Cue.__members__.get(match.lastgroup or "", Cue.LABEL)
        written = text.folded[match.start() : match.end()]
        # MR, MS and DR are also a modality or a disease, and "miss" is a verb.
        if cue == Cue.TITLE and (
            written.rstrip(". \r\n") in ("MR", "MS", "MRS", "ms", "miss", "doctor") or written == "DR "
        ):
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
        return cue >= Cue.ROLE and all_lower and (not ordinary or (opens and is_listed(word.lower)))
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
    full = [word for word in words if not word.is_initial]
    if cue == Cue.TITLE:
        return True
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
    return _is_full_name(text, words, cue)


def _is_lone_name(word: Word, cue: Cue) -> bool:
    given = word.lower in GIVEN_NAMES
    if is_ordinary(word.lower):
        return cue == Cue.ROLE and given and word.is_capitalised
    if cue == Cue.ROLE:
        return word.is_capitalised or (is_listed(word.lower) and len(word.lower) > 2)
    if is_eponym(word.lower) or not word.is_capitalised:
        return False
    return is_listed(word.lower) if cue == Cue.HINT else given and len(word.lower) > 3


def _is_full_name(text: Text, words: list[Word], cue: Cue) -> bool:
    full = [word for word in words if not word.is_initial]
    unusual = [word for word in full if not is_ordinary(word.lower)]
    # Capitals are mostly abbreviations, so a word in them has to be long or listed.
    telling = [word for word in unusual if word.is_capitalised or len(word.lower) > 5 or is_listed(word.lower)]
    listed = [word for word in full if is_listed(word.lower)]
    if len(full) == 1:
        dotted = text.folded.startswith(".", words[0].end if words[0].is_initial else words[-1].end)
        if not telling:
            return cue >= Cue.HINT and dotted and words[0].is_initial and full[0].is_capitalised
        return cue == Cue.ROLE or (dotted and (cue == Cue.HINT or bool(listed)) and not is_eponym(words[0].lower))
    if full[0].written.islower():
        return bool(listed)
    given_first = full[0].lower in GIVEN_NAMES and len(listed) == len(full)
    if cue == Cue.ROLE:
        return bool(telling) or given_first
    if all(is_eponym(word.lower) for word in full) and not given_first:
        return False
    if not telling:
        return given_first and all(word.is_capitalised for word in full) and cue == Cue.HINT
    return len(telling) > 1 or any(word.lower in GIVEN_NAMES for word in full) or (cue == Cue.HINT and len(listed) > 1)
