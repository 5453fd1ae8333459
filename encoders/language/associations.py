"""Links the findings of one sentence: a stone with the obstruction that it causes, and each with its level."""

from encoders.language.levels import INTERSPACES
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import Mention
from encoders.language.tokens import Token
from schemas.records.findings import ABNORMALITY, NORMAL

_REACH = 4
_ADJECTIVES = ("ing", "ed", "ic", "al", "ous", "ive", "ar", "ory", "ary", "ant", "ent", "oid")


def is_adjective(token: Token) -> bool:
    return token.text.endswith(_ADJECTIVES)


def link(lexicon: Lexicon, mentions: list[Mention], sentence: list[Token]) -> None:
    stated = [each for each in mentions if each.head.stance != "absent" and each.head.name not in (NORMAL, ABNORMALITY)]
    for index, later in enumerate(stated):
        for earlier in stated[max(index - _REACH, 0) : index]:
            if _go_together(earlier, later, adjacent=earlier.phrase is stated[index - 1].phrase):
                for one, other in ((earlier, later), (later, earlier)):
                    if one.agrees_with(other.head) and not lexicon.is_a(one.head.name, other.head.name):
                        one.associated.append(other.head)
    # "Bulging and facet arthropathy narrow the canal at L4-5" gives the level last.
    levels = [token for token in sentence if token.name in INTERSPACES]
    for mention in mentions if levels and not levels[0].han else ():
        if mention.head.start < levels[0].start:
            mention.levels = tuple(token.name for token in levels if token.start == levels[0].start)


def _go_together(earlier: Mention, later: Mention, *, adjacent: bool) -> bool:
    if earlier.phrase is later.phrase or later.explains is earlier:
        return True
    return adjacent and (
        later.phrase.joiner == "with"
        or not (later.phrase.has_organ or later.phrase.place.side or later.phrase.joiner in ("and", "or"))
    )
