"""Finds institutions, addresses and towns in English."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ingest.scrub.lexicon import EN, GIVEN_NAMES, PLACES, any_of, is_eponym, is_listed, is_ordinary
from ingest.scrub.text import ADDRESS, HAN, PLACE, UNIT, Span, Text
from ingest.scrub.words_en import names_a_thing

_PROPER = r"(?:(?:St|ST|Mt|MT|Ft|[NSEW])\. ?)?[A-Z][A-Za-z'-]{0,24}+"
_TOWN = rf"{_PROPER}(?: {_PROPER}){{0,2}}"
_STATE_CODE = any_of(code.upper() for code in EN["state_codes"])
_STATE = rf"(?i:{any_of(EN['states'])})"
_POSTCODE = r"(?:\d{5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)(?![\dA-Za-z])"
_FLAT = r"(?i:(?:apt|apartment|suite|ste|unit|flat|floor|room|bldg)\.? ?#? ?|#)(?:\d{1,5}[A-Za-z]?|[A-Z]\d{0,4})\b"
_LOCALITY = (
    rf"(?:,?\s{_TOWN},? (?:{_STATE_CODE}|{_STATE})\b(?!:)(?:,? (?:{_POSTCODE}|\d{{4}}\b))?|(?:,?\s{_TOWN}){{0,2}},? {_POSTCODE}"
    rf"|, {_TOWN}(?=[.;,)]|\s*$|\n))"
)
_STREET = re.compile(
    rf"(?<![\w.-])(?:{_FLAT},? )?(?P<number>\d{{1,6}}[A-Za-z]?(?:-\d{{1,4}})?),? "
    rf"(?P<name>(?:(?:[NSEW]\.|St\.|[A-Za-z][A-Za-z'-]{{0,24}}+|\d{{1,3}}(?i:st|nd|rd|th)) ){{1,4}})(?P<kind>(?i:{any_of(EN['streets'])}))\b"
    rf"(?:\.? [NS][EW]\b)?(?P<rest>(?:\.?,? {_FLAT})?(?:\.?{_LOCALITY})?)"
)
_ADDRESSES = re.compile(
    rf"\b(?:(?i:p\.? ?o\.? box) \d{{1,6}}{_LOCALITY}?|{_TOWN},? (?:{_STATE_CODE}|{_STATE}),? {_POSTCODE}"
    r"|(?![CTLS]\d+ )[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}\b"
    rf"|\d{{1,5}},? (?i:rue|calle|avenida|camino|paseo|plaza) (?:(?:de|del|la|du) ){{0,2}}{_TOWN}{_LOCALITY}?"
    r"|(?<=\b(?:on|at|of) )(?:[A-Z][a-z]{1,20} ){1,2}(?:Street|Avenue|Road|Boulevard|Lane|Drive)\b)"
)
_TOWN_AND_STATE = re.compile(
    rf"\b(?:(?<=\b(?:in|of|to) )|(?<=from ))(?P<town>{_TOWN}), (?:{_STATE}|{_STATE_CODE})\b"
    rf"|\b(?:[A-Z][a-z]{{2,20}} ){{1,2}}(?:County|Township)\b|\b[A-Z][a-z]{{2,20}}, {_STATE}\b"
)
_HOME = re.compile(
    r"\b(?i:(?:lives?|living|lived|resides?|residing|born|works?|employed) (?:alone )?(?:in|at|near|by)|(?:resident|native) of"
    rf"|(?:moved|relocated|visiting|transferred|flown|airlifted|travell?ed|trip|home) (?:here )?(?:from|to|in)) (?:the )?(?P<town>{_TOWN})"
)
_UNKNOWN_PLACE = re.compile(rf"\b(?i:from|at|near|in) (?P<town>{_TOWN})|\((?=[A-Z][a-z]+, \d)(?P<source>{_PROPER})")
_FIELD = re.compile(
    r"(?<![a-z])(?<!mail )(?<!ip )(?:(?P<address>address|addr\.?|residence)|hospital|facility|institution|performed at|employer|city|town|county)"
    rf"(?: name)? ?:[ \t]{{0,8}}(?P<value>[^\s{HAN}](?:(?!  | [a-z]+(?: [a-z]+)?[:#]|(?<=\w{{4}})\. )[^\n\r\t;|:{HAN}]){{2,120}})"
)
_KIND = re.compile(rf"(?<![a-z]){any_of(EN['institutions'])}(?![a-z]| ?:| course| day| stay| admission)")
_NAME_BEFORE = re.compile(rf"(?<![A-Za-z'-])(?:{_PROPER} (?:(?:and|&|of|of the) )?){{1,6}}\Z")
_NAME_AFTER = re.compile(rf" (?:of|for|OF) (?:the )?{_TOWN}(?![A-Za-z]*:)")
_SAINT = re.compile(r"\b(?:St\.?|Saint) [A-Z][a-z]{2,20}'s\b")
_LISTED = re.compile(rf"(?<![a-z]){any_of(filter(str.isascii, PLACES))}(?![a-z])")
_WORD = re.compile(r"[a-z'&.-]+")
_AT = re.compile(r"\b(?:at|from|to) (?:the )?\Z")
_KIND_WORDS = {word for kind in EN["institutions"] for word in kind.split()}
_DRUG_ENDINGS = ("ax", "ix", "yl", "ol", "il", "ine", "ide", "ate", "yn", "cin", "pam", "tan")
_PLAIN_STREETS = {"street", "avenue", "ave", "road", "boulevard", "blvd", "lane", "parkway"}


def find_english_places(text: Text) -> Iterator[Span]:
    yield from _addresses(text)
    yield from _institutions(text)
    for match in _FIELD.finditer(text.lower):
        value = match["value"].rstrip(" .,")
        if any(map(str.isdecimal, value)) or not all(map(_is_generic, value.split())):
            yield Span(match.start("value"), match.start("value") + len(value), ADDRESS if match["address"] else PLACE)
    yield from _towns(text)
    for match in [*_LISTED.finditer(text.lower), *_SAINT.finditer(text.folded)]:
        if not names_a_thing(text, *match.span()):
            yield Span(*match.span(), PLACE)


def _towns(text: Text) -> Iterator[Span]:
    for match in _HOME.finditer(text.folded):
        words = list(takewhile(lambda word: not _is_generic(word), match["town"].lower().split()))
        if words and (not match["town"].isupper() or not is_ordinary(words[0])):
            yield Span(match.start("town"), match.start("town") + len(" ".join(words)), PLACE)
    for match in _TOWN_AND_STATE.finditer(text.folded):
        town = match["town"] or ""
        # Many a state's code is also an abbreviation, as in "in Chest, PA and lateral".
        unsure = match[0][-1].isupper() and (town.isupper() or " " not in town)
        if not town or not (
            all(map(_is_generic, town.lower().split())) or (unsure and is_ordinary(town.lower().split()[-1]))
        ):
            yield Span(*match.span(), PLACE)
    for match in _UNKNOWN_PLACE.finditer(text.folded):
        start, words = match.start(match.lastgroup or 0), match[match.lastgroup or 0].split()
        unknown = list(takewhile(_is_unknown, words))
        if unknown and not names_a_thing(text, start, end := start + len(" ".join(unknown))):
            yield Span(start, end, PLACE)


def _is_unknown(written: str) -> bool:
    word = written.lower().removesuffix("'s")
    spelled_out = (written[1:].islower() or len(word) > 6) and not word.endswith(_DRUG_ENDINGS)
    return (
        spelled_out
        and len(word) > 3
        and not (is_ordinary(word) or is_eponym(word) or word in EN["states"] or word in GIVEN_NAMES)
    )


def _addresses(text: Text) -> Iterator[Span]:
    for match in _STREET.finditer(text.folded):
        words = match["name"].lower().split()
        if UNIT.match(text.lower, match.end("number")) and len(words[0].rstrip(".")) > 1:
            continue
        proper = all(not word.islower() or word[0].isdecimal() for word in match["name"].split())
        plain = match["kind"].lower() in _PLAIN_STREETS
        spelled = proper and (match["kind"].istitle() or match["rest"] or match["kind"] in ("ST", "RD", "DRIVE"))
        if (plain or spelled) and not EN["stops"].intersection(
            word for word in words if word not in ("medical", "hospital", "center")
        ):
            yield Span(*match.span(), ADDRESS)
    for match in _ADDRESSES.finditer(text.folded):
        yield Span(*match.span(), ADDRESS)


def _institutions(text: Text) -> Iterator[Span]:
    for kind in _KIND.finditer(text.lower):
        before = _NAME_BEFORE.search(text.folded, max(0, kind.start() - 80), kind.start())
        start = _name_start(text, before.start(), kind.start()) if before else kind.start()
        capitalised = text.folded[kind.start()].isupper()
        after = (
            _NAME_AFTER.match(text.folded, kind.end())
            if capitalised and kind[0] not in EN["loose_institutions"]
            else None
        )
        end = after.end() if after else kind.end()
        words = _WORD.findall(text.lower[start:end])
        own = [word for word in words if not _is_generic(word)]
        if kind[0] in EN["loose_institutions"] or not capitalised:
            named = any(is_listed(word.removesuffix("'s")) and not is_ordinary(word) for word in own)
            visited = capitalised and text.follows(_AT, start)
            unknown = any(not is_ordinary(word) and not is_eponym(word) and len(word) > 4 for word in own)
            found = bool(own) and (
                visited or ((named or unknown) and (capitalised or "hospital" in kind[0] or "clinic" in kind[0]))
            )
        else:
            found = bool(own) or (len(words) > 2 and "outside" not in words and kind[0] == "hospital")
        if found and not names_a_thing(text, start, end):
            yield Span(start, end, PLACE)


def _name_start(text: Text, start: int, end: int) -> int:
    """Leave out what only happens to be capitalised, as in "From The Royal Infirmary"."""
    for word in _WORD.finditer(text.lower, start, end):
        joins = word[0] in ("and", "of", "the") and word.start() > start
        if not joins and ((word[0] in EN["stops"] and word[0] not in _KIND_WORDS) or word[0] in ("and", "of")):
            start = word.end() + 1
    return start


def _is_generic(word: str) -> bool:
    if word in EN["generic_places"] or word in EN["stops"] or word in _KIND_WORDS:
        return True
    return word.endswith(("ology", "ic", "ics", "ary", "ery")) and is_ordinary(word) and word != "pacific"
