"""Finds Chinese names that no record announces: a surname and up to two characters, weighed in their context."""

import re
from collections.abc import Iterator

from ingest.scrub.lexicon import ZH, any_of, characters
from ingest.scrub.text import HAN, NAME, Span, Text
from ingest.scrub.words_zh import (
    EPONYM_HEAD,
    GIVEN,
    NEVER_GIVEN,
    PERSON_WORD,
    SURNAMES,
    TITLE,
    UNLIKELY_GIVEN,
    is_word,
    surname_length,
)

_CUES = any_of(ZH["name_labels"], " {0,2}") + "|" + any_of(ZH["hints"])
_CUES += r"|(?<![a-z])(?:name|patient|by|dr\.?|physician|radiologist)"
_SPACED = rf" (?= {{0,3}}[{HAN}] {{1,2}}[{HAN}](?![{HAN}]))"
_FIELD = re.compile(
    rf"(?:(?:{_CUES})(?:(?:\([^()]{{1,6}}\))? ?:|[】\]]:?|\t|{_SPACED})|[人者员师] ?:|姓 {{0,2}}名(?!:))[ \t]{{0,8}}"
)
_HINT = re.compile(rf"(?:{_CUES})[为是叫]?(?:[a-z]{{2,4}}(?=[{HAN}]))?[ (\"]{{0,3}}")
_SURNAME = re.compile(f"[{''.join(sorted({name[0] for name in SURNAMES}))}]")
_HAN = re.compile(f"[{HAN}]")
_DOTTED = re.compile(rf"[{HAN}]{{1,6}}(?:·[{HAN}]{{1,6}}){{1,3}}")
_WHOLE_FIELD = re.compile(
    rf"[{HAN}]{{2,4}}(?![{HAN}]| ?:)|[{HAN}](?: {{1,2}}[{HAN}](?![{HAN}]| ?:| [{HAN}] ?:)){{1,3}}"
)
_NEXT_WORD = re.compile(any_of(ZH["following_words"] | ZH["titles"] - {"某"} | ZH["name_labels"]))
_LIST_MARK = re.compile(r" ?[、/,和及与] ?| {1,4}")
_STRONG = characters("strong_surnames")
_WEAK = characters("weak_surnames")
_FUNCTION = characters("function_surnames")
_RARELY_GIVEN = characters("rare_given_characters")
_GIVEN_WEIGHTS = {
    character: weight
    for weight, group in ((-1, UNLIKELY_GIVEN), (2, GIVEN), (3, characters("telling_characters")), (0, _RARELY_GIVEN))
    for character in group
}
_SYLLABLE = f"[{''.join(sorted(characters('foreign_characters')))}]"
_FOREIGN = re.compile(rf"{_SYLLABLE}{{2,7}}(?:·{_SYLLABLE}{{2,7}}){{1,3}}|{_SYLLABLE}{{3,7}}")
_FAMILIAR = re.compile(rf"[老小](?={any_of(SURNAMES - _FUNCTION)})")
_ENOUGH = 6


def find_chinese_names(text: Text) -> Iterator[Span]:
    if not text.has_han:
        return
    folded = text.folded
    fields = {match.end() for match in _FIELD.finditer(text.lower)}
    hinted = fields | {match.end() for match in _HINT.finditer(text.lower)}
    position = 0
    for start in sorted({*hinted, *(match.start() for match in _SURNAME.finditer(folded))}):
        if start < position and start not in hinted and folded[start] not in _STRONG:
            continue
        end = (_field_end(folded, start) if start in fields else 0) or _name_end(folded, start, start in hinted)
        if end:
            yield Span(start, end, NAME)
            position = max(position, end)
            if mark := _LIST_MARK.match(folded, end):
                hinted.add(mark.end())
    for match in _FOREIGN.finditer(folded):
        if "·" in match[0] or TITLE.match(folded, match.end()):
            yield Span(*match.span(), NAME)
    for match in _FAMILIAR.finditer(folded):
        end = match.end() + surname_length(folded[match.end() : match.end() + 2])
        if _is_familiar(folded, match.start(), end, match.start() in hinted):
            yield Span(match.start(), end, NAME)


def _is_familiar(text: str, start: int, end: int, hinted: bool) -> bool:
    """Whether 老王 or 小李 is meant, rather than 小叶, 大小周围 or 小高密度灶."""
    previous, pair = text[start - 1 : start], text[end - 1 : end + 1]
    if text[start:end] in ZH["ordinary_words"] or pair in ZH["ordinary_words"] or previous in ("大", "缩", "较"):
        return False
    if text[start + 1] in _STRONG or end - start > 2:
        return True
    opens = hinted or not _HAN.match(previous) or previous in ZH["prepositions"]
    return opens and (not is_word(pair) or is_word(text[end : end + 2]))


def _field_end(text: str, start: int) -> int:
    """The end of a name that fills its field, whatever its surname; 0 if there is none."""
    match = _WHOLE_FIELD.match(text, start)
    if not match or text.startswith("·", match.end()):
        return 0
    name = match[0].replace(" ", "")
    if len(name) > 2 and name[-1] in "男女":
        name = name[:-1]
    if TITLE.search(name, 1) or _NEXT_WORD.search(name) or name in ZH["hints"]:
        return 0
    if surname_length(name) and (len(name) < 4 or surname_length(name) == 2):
        # After "Name:", even 张来 and 高峰 are names, though 高血压 and 正常 are not.
        plain = name[:2] in ZH["ordinary_words"] and not GIVEN.issuperset(name[1:])
        found = not plain and len(NEVER_GIVEN.intersection(name[1:]) - _RARELY_GIVEN) < 2
    else:
        phrase = is_word(name[:2]) and is_word(name[2:])
        found = not phrase and NEVER_GIVEN.isdisjoint(name) and (not is_word(name[:2]) or GIVEN.issuperset(name[1:]))
    return text.index(name[-1], start + len(name) - 1) + 1 if found else 0


def _name_end(text: str, start: int, hinted: bool) -> int:
    """The end of the likeliest name that starts here; 0 if none is likely enough."""
    if hinted and (dotted := _DOTTED.match(text, start)):
        last = text.rindex("·", start, dotted.end()) + 1
        return dotted.end() if dotted.end() - last <= 4 else max(last + 2, _given_end(text, last, 6))
    if hinted and (end := _end_without_surname(text, start)):
        return end
    given = start + surname_length(text[start : start + 2])
    longest = _given_end(text, given, 2)
    if given == start or (longest == given and not TITLE.match(text, given)):
        return 0
    # 由, 和 and 向 are surnames too, but before a name they are prepositions.
    leads = text[start] in ZH["prepositions"] or (text[start] in _FUNCTION and text[given] in _STRONG)
    if leads and text[given] not in ZH["prepositions"] and _name_end(text, given, False):
        return 0
    before = 3 if hinted else _weigh_before(text, start)
    weight, end = max(
        (_weigh_name(text, start, given, end) + _weigh_after(text, given, end), end)
        for end in range(given, longest + 1)
    )
    alone = not (_HAN.match(text[start - 1 : start]) or _HAN.match(text, end) or is_word(text[start : start + 2]))
    return end if before + weight + alone >= _ENOUGH else 0


def _end_without_surname(text: str, start: int) -> int:
    """The end of a transcribed name, or of a given name alone; 0 if there is none."""
    pair = text[start : start + 2]
    if pair in ZH["ordinary_words"] or _NEXT_WORD.match(text, start):
        return 0
    if foreign := _FOREIGN.match(text, start):
        return foreign.end() if _weigh_after(text, start, foreign.end()) > 0 else 0
    given = len(pair) == 2 and GIVEN.issuperset(pair) and not surname_length(pair)
    return start + 2 if given and _weigh_after(text, start, start + 2) > 1 + is_word(pair) else 0


def _given_end(text: str, start: int, most: int) -> int:
    end = start
    while end < start + most and _HAN.match(text, end) and not _NEXT_WORD.match(text, end):
        if text[end] in NEVER_GIVEN and text[end] not in _RARELY_GIVEN:
            break
        end += 1
    return end


def _weigh_before(text: str, start: int) -> int:
    previous = text[start - 1 : start]
    if not _HAN.match(previous):
        return 1 + (previous == ":")
    ends_word = start > 1 and is_word(text[start - 2 : start])
    if previous in ZH["prepositions"]:
        return 0 if previous + text[start] in ZH["ordinary_words"] else 2
    if is_word(previous + text[start]):
        return 0 if ends_word else -3
    return int(ends_word or previous in NEVER_GIVEN)


def _weigh_name(text: str, start: int, given: int, end: int) -> int:
    surname = text[start:given]
    weight = 0 if surname in _FUNCTION else 1 if surname in _WEAK else 2 + (surname in _STRONG or len(surname) > 1)
    for character in text[given:end]:
        weight += _GIVEN_WEIGHTS.get(character, 1)
    if end > given and len(surname) == 1 and not (text[given] in GIVEN and TITLE.match(text, end)):
        head = text[start : start + 2]
        weight -= 3 if head in ZH["ordinary_words"] else 2 if is_word(head) else 0
    is_plain = surname in _FUNCTION or not GIVEN.issuperset(set(text[given:end]) - _RARELY_GIVEN)
    return weight - 2 * (is_plain and surname not in _STRONG and is_word(text[given:end]))


def _weigh_after(text: str, given: int, end: int) -> int:
    if TITLE.match(text, end):
        return 4
    if end == given or EPONYM_HEAD.match(text, end):
        return -_ENOUGH
    if PERSON_WORD.match(text, end):
        return 3
    if not _HAN.match(text, end):
        return 1 + (text[end : end + 1] in ("、", "/") and text[end + 1 : end + 2] in SURNAMES)
    if text[end - 1] in "有可为应知":  # These more often start the verb than end the name.
        return 0
    opens_word = is_word(text[end : end + 2]) or bool(_NEXT_WORD.match(text, end))
    if is_word(text[end - 1 : end + 1]):
        return 0 if opens_word else -2
    return int(opens_word or text[end] in NEVER_GIVEN)
