"""Cuts a sentence into phrases, within which every attribute belongs to every finding."""

from dataclasses import dataclass, replace
from itertools import pairwise

from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.tokens import CONTENT, JOINERS, MEASURES, Token, ahead, has

ATTRIBUTES = MEASURES | {"descriptor", "modifier", "severity", "trend", "category", "bound"}
LISTS = ("and", "or")
OWN = frozenset({"severity", "trend", "size"})
"""The attributes that set two findings of one name apart."""
_PLACING = HEADS | SITES | {"side"}
_MAY_START = frozenset({"negation", "doubt", "side", "site", "severity", "verb", "finding", "filler", "earlier"})


@dataclass(frozen=True, slots=True)
class Place:
    sites: tuple[str, ...] = ()
    side: str | None = None

    def __bool__(self) -> bool:
        return bool(self.sites or self.side)


class Phrase:
    def __init__(self, joiner: str, tokens: list[Token], joined_by: str = "") -> None:
        self.joiner = joiner
        """The kind of word that joins it to the phrase before."""
        self.joined_by = joined_by
        """That word's name in the lexicon."""
        self.tokens = tokens
        self.kinds = {token.kind for token in tokens}
        self.heads = [token for token in tokens if token.kind in HEADS]
        self.place = _place(tokens)
        self.has_organ = "site" in self.kinds or "tissue" in self.kinds
        self.is_statement = not self.kinds.isdisjoint(("verb", "seen", "normal"))
        self.han = any(token.han for token in tokens)
        self.leads_to_finding = False
        """As "small right" does in "small right and large left effusions"."""

    @property
    def attributes(self) -> list[Token]:
        """Without the size that a finding had before: "grew from 5 mm to 8 mm" is 8 mm."""
        if "earlier" not in self.kinds:
            return [token for token in self.tokens if token.kind in ATTRIBUTES]
        found, earlier = [], False
        for token in self.tokens:
            if earlier and token.kind in MEASURES:
                _, to, now = token.text.partition(" to ")
                found += [replace(token, text=now) if "trend" in self.kinds else token] if to else []
            elif token.kind in ATTRIBUTES:
                found.append(token)
            if token.kind in ("earlier", "trend", "finding", *MEASURES):
                earlier = token.kind == "earlier"
        return found

    @property
    def ends_in_place(self) -> bool:
        """As in "nodules in the liver", which "and spleen" can extend."""
        return _ends_in_place(self.tokens)

    @property
    def is_only_seen(self) -> bool:
        """It ends in "are again noted", and says nothing more."""
        said = [token.kind for token in self.tokens if token.kind in CONTENT | {"verb", "seen"}]
        return not self.han and said[-2:] == ["verb", "seen"] and "negation" not in self.kinds

    @property
    def locates(self) -> bool:
        """As "most marked in the knee" does, it only says where."""
        kinds = [token.kind for token in self.tokens if token.kind in ("preposition", "site", "tissue")]
        return kinds[:1] == ["preposition"] and not self.han and not self.kinds & {"verb", "normal", "negation"}


def _place(tokens: list[Token]) -> Place:
    sides = {token.name for token in tokens if token.kind == "side"}
    sites = tuple({token.name: None for token in tokens if token.kind in SITES})
    return Place(sites, "bilateral" if len(sides) > 1 else next(iter(sides), None))


def _ends_in_place(tokens: list[Token]) -> bool:
    kinds = [token.kind for token in tokens if token.kind in _PLACING]
    return bool(kinds) and kinds[-1] not in HEADS and has(tokens, HEADS)


def split_phrases(sentence: list[Token]) -> list[Phrase]:
    phrases: list[Phrase] = []
    joiner, joined_by, tokens = "start", "", list[Token]()
    for index, token in enumerate(sentence):
        written = token.kind in JOINERS
        if written or (token.kind in _MAY_START and (unwritten := _unwritten_joiner(joiner, tokens, sentence, index))):
            phrases += [Phrase(joiner, tokens, joined_by)] if tokens else []
            joiner, joined_by, tokens = *((token.kind, token.name) if written else (unwritten, "")), []
        if not written:
            tokens.append(token)
    phrases += [Phrase(joiner, tokens, joined_by)] if tokens else []
    for phrase, following in pairwise(phrases):
        open_ended = not phrase.is_statement or phrase.tokens[-1].kind == "descriptor"
        phrase.leads_to_finding = open_ended and following.joiner in ("and", "or") and bool(following.heads)
    return phrases


def _unwritten_joiner(joiner: str, tokens: list[Token], sentence: list[Token], index: int) -> str:
    """A second finding can start without a joiner: "left effusion right pneumothorax", "mass without edema"."""
    token = sentence[index]
    if token.kind == "earlier":
        # "Liver metastases from colon cancer"
        source = token.text == "from" and has(tokens, {"finding"}) and has(ahead(sentence, index), {"finding"})
        return "comma" if source else ""
    if token.kind == "filler":
        between = token.text == "的" and has(tokens[-1:], {"finding"}) and has(ahead(sentence, index), {"finding"})
        return "comma" if between else ""
    if token.kind == "verb" and token.stance != "absent" and joiner == "with" and tokens:
        # "The mass without calcification is enlarging" returns to the mass.
        return "comma" if tokens[-1].stance == "absent" else ""
    if token.text == "without" and has(tokens, {"word", "descriptor", "normal"}) and has(ahead(sentence, index), HEADS):
        return "with"
    if not has(tokens, {"finding"}) or (token.kind != "finding" and not has(ahead(sentence, index), HEADS)):
        return ""
    if token.kind in ("negation", "verb"):
        return "with"
    if token.kind == "doubt":
        return "link"
    last = tokens[-1]
    if token.kind == "finding":
        return "with" if (last.kind in SITES and _ends_in_place(tokens)) or _takes_an_object(sentence, index) else ""
    return "comma" if last.kind == "finding" and (token.kind != "site" or _place(tokens) or token.han) else ""


def _takes_an_object(sentence: list[Token], index: int) -> bool:
    """The bladder that a mass "invades" is the site of the invasion, and not of the mass."""
    after = ahead(sentence, index)
    if sentence[index].han:
        said = [token for token in after if token.kind in CONTENT]
        return has(said[:1], {"site", "side"}) and not has(after, HEADS | {"preposition"})
    after = after[1:] if after and after[0].text in ("on", "upon") and sentence[index].name == "compression" else after
    return has(after[:1], {"article"}) and has(after, SITES)
