"""One word for several findings, each with its own measure: "nodules of 8 mm in the lingula and 3 mm in the apex"."""

import re
from dataclasses import replace

from encoders.language.lexicon_files import SITES
from encoders.language.mentions import Mention, plurality
from encoders.language.phrases import Phrase, Place
from encoders.language.tokens import CONTENT, MEASURES, Token, has

_IN = ("in", "on", "at", "within")
_IN_ORDER = re.compile("respectively|分别")
_BEFORE_UNIT = re.compile(r".*\d")
_OTHER_SIDE = {"left": "right", "right": "left"}


def with_measures_apart(sentence: list[Token]) -> list[Token]:
    """The "9 and 3 mm" of several nodules is two sizes. Of one nodule, or after "between", it is not."""
    if not any(token.kind in MEASURES and " and " in token.text for token in sentence):
        return sentence
    if not any(token.kind == "finding" and plurality(token) for token in sentence):
        return sentence
    apart: list[Token] = []
    for token in sentence:
        first, _, second = token.text.partition(" and ")
        if token.kind not in MEASURES or not second or (apart and apart[-1].text.endswith("between")):
            apart.append(token)
            continue
        unit, at = _BEFORE_UNIT.sub("", second) if first[-1].isdigit() else "", token.start + len(first)
        apart += [
            replace(token, text=first + unit, end=at),
            replace(token, kind="and", name="and", text="and", start=at + 1, end=at + 4),
            replace(token, text=second, start=at + 5),
        ]
    return apart


def another_item(host: Mention, phrase: Phrase, sentence: str) -> Mention | None:
    """The further finding of the host's kind that a phrase measures. The host gives up that finding's place."""
    kinds = {token.kind for token in phrase.attributes} & MEASURES
    if not kinds or host.head.stance == "absent" or phrase.kinds & {"negation", "normal"}:
        return None
    places = _places(host, phrase, sentence, is_measured=has(host.attributes, kinds))
    if places is None:
        return None
    own = MEASURES | {"bound", "category", "severity", *(["modifier"] if phrase.place.sites else [])}
    elsewhere = own | ({"side"} if phrase.place else set()) | (SITES if phrase.has_organ else set())
    return replace(
        host,
        phrase=phrase,
        places=places,
        attributes=[*phrase.attributes, *(token for token in host.attributes if token.kind not in own)],
        said=[*(token for token in host.said if token.kind not in elsewhere), *phrase.tokens],
        end=phrase.tokens[-1].end,
        associated=[],
    )


def _places(host: Mention, phrase: Phrase, sentence: str, *, is_measured: bool) -> list[Place] | None:
    place, last = phrase.place, host.places[-1] if host.places else Place()
    is_listed = is_measured and phrase.joiner in ("and", "comma")
    if not place:
        is_bare = all(token.kind in MEASURES or token.text == "respectively" for token in phrase.tokens)
        if not (is_listed and is_bare and any(token.name == "multiple" for token in host.attributes)):
            return None
        if host.places[1:] and _IN_ORDER.search(sentence):
            host.places, rest = host.places[:1], host.places[1:]
            return rest
        return list(host.places)
    if phrase.has_organ:
        # "3 mm in the spleen" is another lesion, and "spleen 14 cm" is not.
        said = [token for token in phrase.tokens if token.kind in CONTENT - {"descriptor"} or token.text in _IN]
        return [place] if is_listed and said[1:] and said[0].kind in MEASURES and said[1].text in _IN else None
    other, is_paired = _OTHER_SIDE.get(place.side or ""), last.side == "bilateral"
    if not other or not (is_paired or (is_listed and last.side == other)):
        return None
    if is_paired and any(token.name == other for token in host.phrase.tokens):
        host.places[-1] = replace(last, side=other)
    return [Place((*last.sites, *place.sites), place.side)]
