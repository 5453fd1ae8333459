"""Cuts a sentence into phrases, within which every attribute belongs to every finding."""

from dataclasses import dataclass, field
from itertools import pairwise

from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.tokens import JOINERS, MEASURES, Token, ahead, has

ATTRIBUTES = frozenset({"descriptor", "modifier", "severity", "trend", "size", "suv", "percent", "category", "bound"})


@dataclass(frozen=True)
class Place:
    sites: tuple[str, ...] = ()
    side: str | None = None

    def __bool__(self) -> bool:
        return bool(self.sites or self.side)


@dataclass
class Phrase:
    joiner: str
    """The kind of word that joins it to the phrase before."""
    tokens: list[Token] = field(default_factory=list)
    leads_to_finding: bool = False
    """As "small right" does in "small right and large left effusions"."""

    @property
    def heads(self) -> list[Token]:
        return [token for token in self.tokens if token.kind in HEADS]

    @property
    def attributes(self) -> list[Token]:
        """Without the size that a finding had before: "grew from 5 mm to 8 mm" is 8 mm."""
        found, earlier = [], False
        for token in self.tokens:
            if token.kind in ATTRIBUTES and not (earlier and token.kind in MEASURES and " to " not in token.text):
                found.append(token)
            if token.kind in ("earlier", "trend", "finding", *MEASURES):
                earlier = token.kind == "earlier"
        return found

    @property
    def place(self) -> Place:
        sides = {token.name for token in self.tokens if token.kind == "side"}
        sites = tuple(dict.fromkeys(token.name for token in self.tokens if token.kind in SITES))
        return Place(sites, "bilateral" if len(sides) > 1 else next(iter(sides), None))

    @property
    def has_organ(self) -> bool:
        return has(self.tokens, {"site", "tissue"})

    @property
    def is_statement(self) -> bool:
        return has(self.tokens, {"verb", "seen", "normal"})

    @property
    def ends_in_place(self) -> bool:
        """As in "nodules in the liver", which "and spleen" can extend."""
        kinds = [token.kind for token in self.tokens if token.kind in HEADS | SITES | {"side"}]
        return bool(kinds) and kinds[-1] not in HEADS and has(self.tokens, HEADS)

    @property
    def han(self) -> bool:
        return any(token.han for token in self.tokens)


def split_phrases(sentence: list[Token]) -> list[Phrase]:
    phrases = [Phrase("start")]
    for index, token in enumerate(sentence):
        if token.kind in JOINERS:
            phrases.append(Phrase(token.kind))
            continue
        if joiner := _unwritten_joiner(phrases[-1], sentence, index):
            phrases.append(Phrase(joiner))
        phrases[-1].tokens.append(token)
    phrases = [phrase for phrase in phrases if phrase.tokens]
    for phrase, following in pairwise(phrases):
        open_ended = not phrase.is_statement or phrase.tokens[-1].kind == "descriptor"
        phrase.leads_to_finding = open_ended and following.joiner in ("and", "or") and bool(following.heads)
    return phrases


def _unwritten_joiner(phrase: Phrase, sentence: list[Token], index: int) -> str:
    """A second finding can start without a joiner: "left effusion right pneumothorax", "mass without edema"."""
    token = sentence[index]
    if token.kind == "verb" and token.stance != "absent" and phrase.joiner == "with" and phrase.tokens[-1:]:
        # "The mass without calcification is enlarging" returns to the mass.
        return "comma" if phrase.tokens[-1].stance == "absent" else ""
    if token.text == "的" and has(phrase.tokens[-1:], {"finding"}) and has(ahead(sentence, index), {"finding"}):
        return "comma"
    if token.kind not in ("negation", "doubt", "side", "site", "severity", "verb", "finding"):
        return ""
    if not has(phrase.tokens, {"finding"}) or (token.kind != "finding" and not has(ahead(sentence, index), HEADS)):
        return ""
    if token.kind in ("negation", "verb"):
        return "with"
    if token.kind == "doubt":
        return "link"
    last = phrase.tokens[-1]
    if token.kind == "finding":
        return "with" if last.kind in SITES and phrase.ends_in_place else ""
    return "comma" if last.kind == "finding" and (token.kind != "site" or phrase.place or token.han) else ""
