"""A finding while it is being read: its word, and the places and attributes gathered for it so far."""

from dataclasses import dataclass, field, replace

from encoders.language.phrases import Phrase, Place
from encoders.language.tokens import Token
from encoders.language.words import lemma

MAX_PLACES = 12
MAX_ATTRIBUTES = 40
"""More than any report gives one finding. The limits keep reading linear."""
_NOT_COUNTED = ("changes", "ascites")


@dataclass
class Mention:
    """A finding as one phrase words it, with what nearby phrases add."""

    head: Token
    phrase: Phrase
    places: list[Place]
    attributes: list[Token]
    start: int
    end: int
    setting: list[Place] = field(default_factory=list)
    """The places that the text was speaking of, for what the phrase leaves unsaid."""
    follows_finding: bool = False
    """The sentence had another before it, so its setting may be that one's alone."""
    describes: bool = False
    """It is also a descriptor of another mention, as "calcified" is."""

    @property
    def has_margin(self) -> bool:
        """Then a summary that follows, 上述结节边界清晰, is about other findings."""
        return any(token.name in ("well defined", "ill defined") for token in self.attributes)

    def add(self, attributes: list[Token]) -> None:
        self.attributes = (self.attributes + attributes)[:MAX_ATTRIBUTES]


def plurality(head: Token) -> list[Token]:
    plural = head.text.endswith("s") and lemma(head.text) != head.text and not head.text.endswith(_NOT_COUNTED)
    return [replace(head, kind="descriptor", name="multiple")] if plural and head.stance != "absent" else []


def listed_places(parts: list[Phrase]) -> list[Place]:
    """ "Left and right kidneys", 左肺上叶及下叶: each member borrows what it lacks from its neighbours."""
    places = [part.place for part in parts if part.place][-MAX_PLACES:]
    for index, place in enumerate(places):
        side = place.side or (places[index - 1].side if index else None)
        places[index] = Place(place.sites or places[-1].sites, side)
    return places
