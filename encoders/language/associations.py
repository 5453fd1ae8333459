"""Links the findings of one sentence: a stone with the obstruction that it causes, and each with its level."""

from itertools import pairwise

from encoders.language.levels import INTERSPACES
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import Mention
from encoders.language.phrases import Place
from encoders.language.sides import in_one_system, shares_side
from encoders.language.tokens import CONTENT, Token
from schemas.records.findings import ABNORMALITY, NORMAL

_REACH = 4
_ADJECTIVES = ("ing", "ed", "ic", "al", "ous", "ive", "ar", "ory", "ary", "oid")


def is_adjective(token: Token) -> bool:
    return token.text.endswith(_ADJECTIVES)


def link(lexicon: Lexicon, mentions: list[Mention], sentence: list[Token]) -> None:
    stated = [each for each in mentions if each.head.stance != "absent" and each.head.name not in (NORMAL, ABNORMALITY)]
    for index, later in enumerate(stated):
        for earlier in stated[max(index - _REACH, 0) : index]:
            if _go_together(lexicon, earlier, later, adjacent=earlier.phrase is stated[index - 1].phrase):
                for one, other in ((earlier, later), (later, earlier)):
                    if one.agrees_with(other.head) and not lexicon.is_a(one.head.name, other.head.name):
                        one.associated.append(other.head)
    for mention in mentions:
        if mention.explains and len(places := mention.explains.places) == 1 and not mention.phrase.has_organ:
            mention.nearby.insert(0, Place((), places[0].side))
    for earlier, later in pairwise(mentions):
        _pass_side(lexicon, earlier, later)
        _pass_place(lexicon, earlier, later)
    # "Bulging and facet arthropathy narrow the canal at L4-5" gives the level last.
    levels = [token for token in sentence if token.name in INTERSPACES]
    for mention in mentions if levels and not levels[0].han else ():
        if mention.head.start < levels[0].start:
            mention.levels = tuple(token.name for token in levels if token.start == levels[0].start)


def part_from_primary(lexicon: Lexicon, mentions: list[Mention]) -> None:
    """ "Metastatic lung cancer" has spread from the lung, and says nothing of a metastasis in it."""
    for spread in (each for each in mentions if each.head.text == "metastatic"):
        primary = next((each.head for each in mentions if each.head.start > spread.head.start), None)
        if primary and lexicon.is_a(primary.name, "tumor"):
            origin = {token.name for token in spread.phrase.tokens if spread.head.start < token.start < primary.start}
            if origin or lexicon.home(primary.name):
                left = (tuple(site for site in place.sites if site not in origin) for place in spread.places)
                spread.places, spread.setting, spread.reaches = [Place(sites) for sites in left if sites], [], ()


def _pass_place(lexicon: Lexicon, earlier: Mention, later: Mention) -> None:
    """What goes on about a finding is where that is: "the right ventricle is dilated and hypokinetic"."""
    phrase, head = later.phrase, later.head
    if phrase is earlier.phrase or head.han or later.places or phrase.place or earlier.head.stance != "present":
        return
    said = [token for token in phrase.tokens if token.kind in CONTENT]
    is_predicate = earlier.phrase.is_statement and said[-1] is head and is_adjective(head)
    is_cause = phrase.joined_by == "due to" or (phrase.joiner == "comma" and phrase.tokens[0].text == "from")
    places = earlier.places or earlier.setting
    homes = [lexicon.home(head.name)] if lexicon.home(head.name) else lexicon.entries[head.name].usual
    fits = all(any(lexicon.is_a(site, home) for site in place.sites for home in homes) for place in places)
    inside = fits if homes else is_predicate
    if (is_predicate or is_cause) and inside and any(places) and earlier.head.name != NORMAL:
        later.places = list(places)


def _pass_side(lexicon: Lexicon, earlier: Mention, later: Mention) -> None:
    """From a ureteral stone to its hydronephrosis, and from a pneumonia to the atelectasis that it comes "with"."""
    home, places = lexicon.home(earlier.head.name), earlier.places or earlier.setting[:1] or [Place()]
    sites = (*places[-1].sites, *filter(None, [home]))
    side = places[-1].side or next((place.side for place in earlier.nearby[:1] if earlier.follows_finding), None)
    own = [*later.phrase.place.sites, *filter(None, [lexicon.home(later.head.name)])]
    related = in_one_system(lexicon, {outer for site in own for outer in lexicon.lineage(site)}, sites)
    if side and not places[1:] and (related or (later.phrase.joiner == "with" and not later.phrase.has_organ)):
        later.nearby.insert(
            0, Place(sites if related else tuple(own) if _in_one_region(lexicon, own, sites) else sites, side)
        )


def _in_one_region(lexicon: Lexicon, one: list[str], other: tuple[str, ...]) -> bool:
    return shares_side(lexicon, one, other) and any(
        lexicon.lineage(a)[-1] == lexicon.lineage(b)[-1] for a in one for b in other
    )


def _go_together(lexicon: Lexicon, earlier: Mention, later: Mention, *, adjacent: bool) -> bool:
    if earlier.phrase is later.phrase or later.explains is earlier:
        return True
    elsewhere = later.phrase.has_organ or later.phrase.place.side or lexicon.home(later.head.name)
    return adjacent and (later.phrase.joiner == "with" or not (elsewhere or later.phrase.joiner in ("and", "or")))
