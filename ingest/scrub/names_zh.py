"""Finds Chinese names that no record announces: a surname and up to two characters, with a cue on either side."""

import re
from collections.abc import Iterator

from ingest.scrub.lexicon import ZH, any_of, characters
from ingest.scrub.text import HAN, NAME, Span, Text
from ingest.scrub.words_zh import GIVEN, NEVER_GIVEN, PERSON_WORD, SURNAMES, TITLE, surname_length

_LABELS = any_of(ZH["name_labels"], " {0,2}")
_HINTS = any_of(ZH["hints"])
_ENGLISH_LABELS = r"(?<![a-z])(?:name|patient|by|dr\.?|physician|radiologist)"
_FIELD = re.compile(
    rf"(?:(?:{_LABELS}|{_HINTS}|{_ENGLISH_LABELS})(?:\([^()]{{1,6}}\))?[\]】]? ?:|姓 {{0,2}}名|(?:{_LABELS})[】\]\t])[ \t]{{0,8}}"
)
_HINT = re.compile(rf"(?:{_LABELS}|{_HINTS}|{_ENGLISH_LABELS})[为是叫]?[ (\"]{{0,3}}")
_SURNAME = re.compile(f"[{''.join(sorted({name[0] for name in SURNAMES}))}]")
_HAN = re.compile(f"[{HAN}]")
_DOTTED = re.compile(rf"[{HAN}]{{1,6}}(?:·[{HAN}]{{1,6}}){{1,3}}")
_WHOLE_FIELD = re.compile(
    rf"[{HAN}]{{2,4}}(?![{HAN}]| ?:)|[{HAN}](?: {{1,2}}[{HAN}](?![{HAN}]| ?:| [{HAN}] ?:)){{1,2}}"
)
_NEXT_WORD = re.compile(any_of(ZH["following_words"] | ZH["titles"] - {"某"} | ZH["name_labels"]))
_LIST_MARK = re.compile(r" ?[、/,和及与] ?| {1,4}")
_FUNCTION_WORDS = characters("function_surnames")
_WEAK = characters("weak_surnames") | _FUNCTION_WORDS


def find_chinese_names(text: Text) -> Iterator[Span]:
    if not text.has_han:
        return
    folded = text.folded
    fields = {match.end() for match in _FIELD.finditer(text.lower)}
    hinted = {match.end() for match in _HINT.finditer(text.lower)}
    position = 0
    for start in sorted({*fields, *hinted, *(match.start() for match in _SURNAME.finditer(folded))}):
        if start < position:
            continue
        cued = start in fields or start in hinted
        end = (_field_end(folded, start) if start in fields else 0) or _name_end(folded, start, cued)
        if end:
            yield Span(start, end, NAME)
            position = end
            if mark := _LIST_MARK.match(folded, end):
                hinted.add(mark.end())


def _field_end(text: str, start: int) -> int:
    """The end of a name that fills its field, whatever its surname; 0 if there is none."""
    match = _WHOLE_FIELD.match(text, start)
    if not match or text.startswith("·", match.end()):
        return 0
    name = match[0].replace(" ", "")
    if len(name) > 2 and name[-1] in "男女":
        name = name[:-1]
    if TITLE.search(name, 1) or _NEXT_WORD.search(name) or name in ZH["ordinary_words"] or name in ZH["hints"]:
        return 0
    # After "Name:", even 张来 or 李向前 is one; without a known surname, no character may speak against it.
    if len(NEVER_GIVEN.intersection(name)) > (surname_length(name) > 0) or (
        len(name) == 4 and name[:2] in ZH["ordinary_words"]
    ):
        return 0
    return text.index(name[-1], start + len(name) - 1) + 1


def _name_end(text: str, start: int, cued: bool) -> int:
    """The end of the name that starts here; 0 if there is none."""
    if cued and (dotted := _DOTTED.match(text, start)):
        return _given_end(text, text.rindex("·", start, dotted.end()) + 1, 6)
    given_start = start + surname_length(text[start : start + 2])
    if given_start == start:
        return 0
    end = _given_end(text, given_start, 2)
    surname, given = text[start:given_start], text[given_start:end]
    typical = sum(character in GIVEN for character in given)
    if text[start : start + 2] in ZH["ordinary_words"] and not (typical == 2 and (cued or TITLE.match(text, end))):
        return 0
    inside_word = text[start - 1 : start + 1] in ZH["ordinary_words"] or text[start - 1 : start + 1] in ZH["titles"]
    if inside_word and not cued:
        return 0
    if TITLE.match(text, end):
        opens = cued or not _HAN.match(text[start - 1 : start]) or text[start - 1] in NEVER_GIVEN | ZH["prepositions"]
        return end if surname not in _WEAK or typical or (opens and surname not in _FUNCTION_WORDS) else 0
    if not given:
        return 0
    closed = not _HAN.match(text, end) or bool(PERSON_WORD.match(text, end))
    if cued:
        return (
            end
            if surname not in _WEAK
            or typical == len(given)
            or (typical and closed)
            or (closed and surname not in _FUNCTION_WORDS)
            else 0
        )
    if surname in _FUNCTION_WORDS:
        return 0
    opened = not _HAN.match(text[start - 1 : start]) or text[start - 1] in ZH["prepositions"]
    evidence = (
        typical + (typical == len(given)) + opened + closed + bool(PERSON_WORD.match(text, end)) - (surname in _WEAK)
    )
    return end if evidence >= 4 or (typical == 2 and surname not in _WEAK) else 0


def _given_end(text: str, start: int, most: int) -> int:
    end = start
    while end < start + most and _HAN.match(text, end) and not _NEXT_WORD.match(text, end):
        # 向, 来 and their like can open a given name (向东, 来福), though they never close one.
        if text[end] in NEVER_GIVEN and not (
            end == start and text[end] in "向来少可有为应" and text[end + 1 : end + 2] in GIVEN
        ):
            break
        end += 1
    return end
