"""Finds Chinese names in running text, with or without a cue.

Costs are negative log probabilities, in bits. Characters are a name if they cost less as one than as dictionary words.
"""

import math
import re
from collections.abc import Iterator

from ingest.deid.text.lexicon import CLINICAL_CHARACTERS, SURNAMES_BY_RANK, ZH, any_of, characters
from ingest.deid.text.spans import HAN, HAN_CHARACTER, NAME, Span
from ingest.deid.text.zh import words
from ingest.deid.text.zh.segmentation import Segmentation

# The cost of each form of name, then of its parts, then the discounts that its context gives.
_FULL, _GIVEN_ALONE, _FOREIGN = 9, 18, 12
_COMPOUND_SURNAME, _SYLLABLE, _OTHER_CHARACTER = 6, 8, 14
_SURNAMES = {surname: 1.7 * math.log2(rank + 7) - 1 for rank, surname in enumerate(SURNAMES_BY_RANK)}
_RARELY_GIVEN = characters("rare_given_characters")
_GIVEN = {
    **dict.fromkeys(words.UNLIKELY_GIVEN, 20),
    **dict.fromkeys(words.GIVEN, 11),
    **dict.fromkeys(characters("common_given_characters"), 8.5),
    **dict.fromkeys(characters("telling_characters"), 7),
    **dict.fromkeys(_RARELY_GIVEN, 12),
}
_AFTER_HINT, _AFTER_PREPOSITION, _BEFORE_TITLE, _BEFORE_VERB, _ALONE = 8, 3, 10, 5, 3
_IN_UNKNOWN_WORD = 8
_LIKE_A_TERM = 12
_LONGER = 4  # A bonus for each character: masking one too many loses a word, but one too few leaks.
_VERBS = "有可为应知"  # These more often start the verb than end the name.

_RUN = re.compile(f"[{HAN}]+")
_SYLLABLES = re.compile(f"{words.SYLLABLE}{{3,7}}")
_NAME_PART = re.compile(any_of(ZH["foreign_name_parts"]))
_STRONG = characters("strong_surnames")
_FUNCTION, _COMMONLY_GIVEN = characters("function_surnames"), characters("common_given_characters")
_OF_TERMS = (CLINICAL_CHARACTERS | characters("free_characters")) - characters("telling_characters")
_SHAPE = re.compile("状(?![态况])|样(?!本)")
_LIST_MARK = re.compile(r" ?[、/和及与] ?| {1,4}")


def find_likely_names(text: str, hinted: set[int]) -> Iterator[Span]:
    """`hinted` holds the positions at which a cue ends."""
    hinted = set(hinted)
    for run in _RUN.finditer(text):
        for start, end in _best(list(_gains(text, run, hinted))):
            yield Span(start, end, NAME)
            if mark := _LIST_MARK.match(text, end):
                hinted.add(mark.end())


def _gains(text: str, run: re.Match[str], hinted: set[int]) -> Iterator[tuple[float, int, int]]:
    """The gain in bits, start and end of each part of the run that costs less as a name."""
    words = Segmentation(run[0])
    for start in range(*run.span()):
        gains: dict[int, float] = {}
        at = start - run.start()
        for end, cost in _possible_ends(text, start, start in hinted):
            context = (_AFTER_HINT if start in hinted else _discount_before(text, start)) + _discount_after(text, end)
            context -= _LIKE_A_TERM * (context <= _AFTER_PREPOSITION and _is_like_a_term(text[start:end]))
            context += _ALONE * (run.span() == (start, end))
            gains[end] = max(gains.get(end, 0), words.saving(at, end - run.start()) + context - cost)
        if any(
            gain > _IN_UNKNOWN_WORD * words.splits_unknown_word(at, end - run.start()) for end, gain in gains.items()
        ):
            for end, gain in gains.items():
                if gain > 0:
                    yield gain + _LONGER * len(text[start:end].rstrip(_VERBS)), start, end


def _is_like_a_term(candidate: str) -> bool:
    """Reports coin short words freely, as in 左眶 and 窦旁. 石超 is as clinical, but is a usual name."""
    unusual = (len(candidate) == 2 and candidate[0] in _FUNCTION) or _COMMONLY_GIVEN.isdisjoint(candidate[1:])
    return unusual and candidate[0] not in _STRONG and _OF_TERMS.issuperset(candidate)


def _best(found: list[tuple[float, int, int]]) -> Iterator[tuple[int, int]]:
    """Of candidates that overlap, keeps the one with the greatest gain."""
    taken: set[int] = set()
    for _, start, end in sorted(found, reverse=True):
        if taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            yield start, end


def _possible_ends(text: str, start: int, hinted: bool) -> Iterator[tuple[int, float]]:
    """Where a name that starts here could end, and its cost."""
    if size := words.surname_length(text[start : start + 2]):
        given = start + size
        surname = _FULL + (_SURNAMES[text[start]] if size == 1 else _COMPOUND_SURNAME)
        if words.TITLE.match(text, given) and text[start:given] not in ZH["prepositions"]:
            yield given, surname
        for end in range(given + 1, given_end(text, given, 2) + 1):
            yield end, surname + _cost_of_given(text[given:end])
        if text[start] in _STRONG and text[given : given + 1] in _STRONG and given_end(text, given + 1, 2) > given + 2:
            yield given + 3, surname + _SURNAMES[text[given]] + _cost_of_given(text[given + 1 : given + 3])
    if text[start] in words.GIVEN and text[start + 1 : start + 2] in words.GIVEN:
        yield start + 2, _GIVEN_ALONE + _cost_of_given(text[start : start + 2])
    # Drugs and eponyms are transcribed in the same characters, so sound alone is not enough.
    for end in range(start + 3, foreign.end() + 1) if (foreign := _SYLLABLES.match(text, start)) else ():
        if hinted or _NAME_PART.search(text, start, end) or words.PERSON_WORD.match(text, end):
            yield end, _FOREIGN + _SYLLABLE * (end - start)


def _cost_of_given(name: str) -> float:
    return sum(_GIVEN.get(character, _OTHER_CHARACTER) for character in name)


def given_end(text: str, start: int, most: int) -> int:
    """How far a given name can reach."""
    end = start
    while end < start + most and HAN_CHARACTER.match(text, end) and not words.NEXT_WORD.match(text, end):
        if text[end] in words.NEVER_GIVEN and text[end] not in _RARELY_GIVEN:
            break
        end += 1
    return end


def _discount_before(text: str, start: int) -> int:
    previous = text[start - 1 : start]
    if previous.isdecimal() and text[start] in "周段年时米支":
        return -_AFTER_HINT
    return _AFTER_PREPOSITION * (previous in ZH["prepositions"] or previous == ":")


def _discount_after(text: str, end: int) -> int:
    if words.TITLE.match(text, end):
        return _BEFORE_TITLE
    if words.EPONYM_HEAD.match(text, end) or _SHAPE.match(text, end):
        return -2 * _BEFORE_TITLE
    in_list = text[end : end + 1] in ("、", "/") and text[end + 1 : end + 2] in words.SURNAMES
    return _BEFORE_VERB if words.PERSON_WORD.match(text, end) else _AFTER_PREPOSITION * in_list
