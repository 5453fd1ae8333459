"""A mention is a finding's word in the text, with the places and attributes that have been linked to it."""

from dataclasses import dataclass, field, replace

from encoders.language import scales
from encoders.language.lexicon_index import Lexicon
from encoders.language.phrases import Phrase, Place
from encoders.language.sides import shares_side
from encoders.language.tokens import CONTENT, Token
from encoders.language.words import lemma, millimetres, numbers

MAX_PLACES = 12
MAX_ATTRIBUTES = 40
"""More than any report gives one finding. The limits keep the time linear in the text's length."""
MEASURE_NAMES = {"size": "size_mm", "suv": "suv", "percent": "percent"}
STRICTLY = {"over": 0.01, "under": -0.01}
"""How far from its value a measure lies that is given only by a bound."""
_NOT_COUNTED = ("changes", "ascites")


@dataclass
class Mention:
    head: Token
    phrase: Phrase
    places: list[Place]
    attributes: list[Token]
    start: int
    end: int
    setting: list[Place] = field(default_factory=list)
    """The places in the surrounding text, which supply a site or side that the phrase omits."""
    follows_finding: bool = False
    """Another finding comes earlier in the sentence, so the setting may belong to that one only."""
    describes: bool = False
    """It is also a descriptor of another mention, as "calcified" is."""
    restates: bool = False
    """In a query, it is a feature of the finding before it: "nodule with calcification"."""
    sentence: tuple[int, int] = (0, 0)
    said: list[Token] = field(default_factory=list)
    """The words of its phrase, and of the phrases that go on about it."""
    levels: tuple[str, ...] = ()
    """The levels of the spine that the text is speaking of."""
    topic: tuple[str, ...] = ()
    """The organ that its paragraph is about, which is only a hint."""
    nearby: list[Place] = field(default_factory=list)
    """The places from which it may take a side, the nearest first."""
    reaches: tuple[str, ...] = ()
    """The sites that it extends to."""
    explains: "Mention | None" = None
    """The finding of which this one is the diagnosis."""
    associated: list[Token] = field(default_factory=list)

    @property
    def has_margin(self) -> bool:
        """If its margin is already described, a later summary (上述结节边界清晰) is about other findings."""
        return any(token.name in ("well defined", "ill defined") for token in self.attributes)

    def add(self, attributes: list[Token]) -> None:
        self.attributes = (self.attributes + attributes)[:MAX_ATTRIBUTES]

    def attach(self, tokens: list[Token]) -> None:
        """Words are affirmed or denied with their finding."""
        self.said = (self.said + [token for token in tokens if self.agrees_with(token)])[:MAX_ATTRIBUTES]

    def agrees_with(self, token: Token) -> bool:
        """ "A nodule, possibly calcified" is not known to be a calcified one."""
        return token.stance == self.head.stance or (token.stance == "present" and token.kind in CONTENT)

    def described_by(self) -> list[Token]:
        """Its own attributes, and the look of what it explains."""
        borrowed = self.explains.attributes if self.explains else []
        return [token for token in self.attributes + borrowed if self.agrees_with(token)]

    def measures(self) -> dict[str, float]:
        measures: dict[str, float] = {}
        for before, token in zip([None, *self.attributes], self.attributes, strict=False):
            if token.kind == "size":
                measures.setdefault("size_mm", max(millimetres(token.text)))
            elif token.kind == "suv":
                measures.setdefault("suv", max(numbers(token.text)))
            elif token.kind == "percent":
                strict = STRICTLY.get(before.name if before else "", 0.0)
                measures.setdefault("percent", max(min(numbers(token.text)) + strict, 0.0))
        return measures

    def categories(self) -> tuple[str, ...]:
        """With all that a bound admits, as in "PI-RADS 4 or more". An earlier category is not the finding's."""
        said = sorted((t for t in self.attributes if t.kind in ("category", "bound")), key=lambda token: token.start)
        names: list[str] = []
        for index, token in enumerate(said):
            if token.kind == "category" and (self.agrees_with(token) or token.stance == "uncertain"):
                bounds = [one for one in said[max(index - 1, 0) : index] if token.start - one.end < 2]
                bounds += [one for one in said[index + 1 : index + 2] if one.name.startswith("or ")]
                bound = next((one.name for one in bounds if one.kind == "bound"), "")
                upward, strict = bound in ("over", "at least", "or more"), bound in ("over", "under")
                names += scales.beyond(token.name, upward=upward, strict=strict) if bound else [token.name]
        return tuple(dict.fromkeys(names))


def plurality(head: Token) -> list[Token]:
    plural = head.text.endswith("s") and lemma(head.text) != head.text and not head.text.endswith(_NOT_COUNTED)
    return [replace(head, kind="descriptor", name="multiple")] if plural and head.stance != "absent" else []


def listed_places(lexicon: Lexicon, parts: list[Phrase]) -> list[Place]:
    """ "Left and right kidneys", 左肺上叶及下叶: each member borrows what it lacks from its neighbours."""
    places = [part.place for part in parts if part.place][-MAX_PLACES:]
    for index, place in enumerate(places):
        before = places[index - 1] if index else Place()
        side = place.side or (before.side if shares_side(lexicon, place.sites, before.sites) else None)
        places[index] = Place(_borrowing(lexicon, place.sites, places[:index], places[-1].sites), side)
    return places


def _borrowing(lexicon: Lexicon, own: tuple[str, ...], before: list[Place], last: tuple[str, ...]) -> tuple[str, ...]:
    """The disc of L3/4、L4/5椎间盘, the wall of "gastric and duodenal wall", and the orbit of 眼眶下壁、内侧壁."""
    if not own or all(map(lexicon.is_level, own)):
        return (*own, *(site for site in last if not (own and lexicon.is_level(site))))
    if all(map(lexicon.is_class, own)) and own != ("bone",):
        return (*filter(lexicon.is_organ, before[-1].sites if before else ()), *own)
    shares = last[1:] and lexicon.is_class(last[-1]) and all(map(lexicon.is_organ, own))
    return (*own, last[-1]) if shares and last[-1] != "lobe" else own
