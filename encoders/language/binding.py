"""Binds places and attributes to the findings that they describe."""

from dataclasses import dataclass, field

from encoders.language.phrases import Phrase, Place, split_phrases
from encoders.language.senses import CHANGE
from encoders.language.tokens import CONTENT, Token, has
from encoders.language.vocabulary import Lexicon
from schemas.findings import ABNORMALITY, NORMAL

_LISTS = ("and", "or")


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
    describes: bool = False
    """It is also a descriptor of another mention, as "calcified" is."""


class Binder:
    """Takes a section's sentences in order, since a sentence can lean on the one before."""

    def __init__(self, lexicon: Lexicon, *, asking: bool) -> None:
        self.mentions: list[Mention] = []
        self._lexicon = lexicon
        self._asking = asking
        self._topic = Place()
        self._heading = Place()
        self._hosts: list[Mention] = []

    def take(self, sentence: list[Token]) -> None:
        phrases = split_phrases(sentence)
        self._topic = Place(self._organs(self._topic))
        previous: list[Mention] = []
        waiting: list[Phrase] = []
        for phrase, following in zip(phrases, [*phrases[1:], None], strict=False):
            heads = phrase.heads or self._unwritten_head(phrase)
            if heads:
                previous = self._mention(heads, phrase, waiting, previous)
                waiting = []
            elif not self._extend(phrase, following, previous):
                waiting.append(phrase)
                if not self._leads_on(phrase, following):
                    self._leave(waiting, following)
                    waiting = []
            self._move_topic(phrase)

    def _unwritten_head(self, phrase: Phrase) -> list[Token]:
        said = [token for token in phrase.tokens if token.kind == "normal" and token.stance == "present"]
        if said and (phrase.has_organ or phrase.joiner == "start" or self._asking):
            return [Token("normal", NORMAL, said[0].text, said[0].start, said[0].end)]
        return []

    def _mention(
        self, heads: list[Token], phrase: Phrase, waiting: list[Phrase], previous: list[Mention]
    ) -> list[Mention]:
        places = self._listed_places([*waiting, phrase])
        attributes = [token for part in [phrase, *waiting] for token in part.attributes]
        said = [token for part in [*waiting, phrase] for token in part.tokens if token.kind in CONTENT - {"word"}]
        start, end = min(token.start for token in said), max(token.end for token in said)
        setting = self._setting(phrase, previous)
        features = [head for head in heads if head.kind == "feature"]
        lesions = [head for head in heads if head.kind != "feature"]
        mentions = []
        for head in {head.name: head for head in heads}.values():
            if has(phrase.tokens, {"normal"}) and (head.kind == "feature" or self._lexicon.is_a(head.name, CHANGE)):
                head.stance = "absent"
            describing = [feature for feature in features if feature.name != head.name]
            mention = Mention(head, phrase, list(places), attributes + describing, start, end, setting)
            mention.describes = head.kind == "feature" and bool(lesions)
            mentions.append(mention)
        self._share_back(phrase, places, previous)
        self.mentions += mentions
        if not lesions and previous and not phrase.has_organ and phrase.joiner in ("with", "comma", "and"):
            for host in self._hosts:
                host.attributes += features
        elif any(head.stance != "absent" for head in lesions) or phrase.has_organ or not previous:
            self._hosts = [mention for mention in mentions if mention.head.name != NORMAL]
        return mentions

    def _listed_places(self, parts: list[Phrase]) -> list[Place]:
        """ "Left and right kidneys", 左肺上叶及下叶: each member borrows what it lacks from its neighbours."""
        places = [part.place for part in parts if part.place]
        for index, place in enumerate(places):
            side = place.side or (places[index - 1].side if index else None)
            places[index] = Place(place.sites or places[-1].sites, side)
        return places

    def _setting(self, phrase: Phrase, previous: list[Mention]) -> list[Place]:
        if phrase.han or (phrase.place.sites and not phrase.has_organ):
            return [self._topic]
        if previous and phrase.joiner in ("link", "with", *_LISTS) and not phrase.is_statement:
            last = previous[-1]
            fresh = phrase.joiner == "and" and has(phrase.tokens, {"severity", "article", "trend"})
            of_site = last.head.name == NORMAL or self._lexicon.is_a(last.head.name, CHANGE)
            if not fresh and not (of_site and phrase.joiner == "and"):
                return last.places or last.setting
        if phrase.joiner in ("with", "colon") or (previous and has(phrase.tokens[:2], {"doubt"})):
            return (previous[-1].places or previous[-1].setting) if previous else [self._topic]
        return [self._heading]

    def _share_back(self, phrase: Phrase, places: list[Place], previous: list[Mention]) -> None:
        """In "atelectasis or scarring at the left base", both are at the left base."""
        if phrase.joiner in _LISTS and phrase.ends_in_place and not has(phrase.tokens, {"article", "severity"}):
            for mention in previous:
                if (
                    not mention.places
                    and not mention.phrase.is_statement
                    or not mention.places
                    and phrase.joiner == "or"
                ):
                    mention.setting = places

    def _extend(self, phrase: Phrase, following: Phrase | None, previous: list[Mention]) -> bool:
        """Gives a phrase without a finding to the last finding, if it says more about that."""
        if not self._hosts:
            return False
        last = self._hosts[-1]
        if not previous:
            return self._extend_across_sentences(phrase)
        if (
            phrase.place
            and phrase.joiner in (*_LISTS, "comma")
            and last.phrase.ends_in_place
            and not phrase.is_statement
        ):
            for host in self._hosts:
                earlier = host.places[-1] if host.places else Place()
                host.places.append(Place(phrase.place.sites or earlier.sites, phrase.place.side or earlier.side))
        elif following and following.joiner in _LISTS and phrase.place and not phrase.is_statement:
            return False
        elif phrase.has_organ and (any(place.sites for place in last.places) or has(phrase.tokens, {"verb"})):
            return False
        elif phrase.place and not self._narrow(phrase):
            return False
        for host in self._hosts:
            host.attributes = host.attributes + phrase.attributes
            if phrase.attributes or phrase.place:
                host.end = max(host.end, *(token.end for token in phrase.tokens if token.kind in CONTENT | {"bound"}))
        return True

    def _narrow(self, phrase: Phrase) -> bool:
        """大者位于下极 adds to a finding's place. 余腺体 and the other side speak of something else."""
        place = phrase.place
        if "parenchyma" in place.sites or (phrase.has_organ and has(phrase.tokens, {"descriptor", "word"})):
            return False
        for host in self._hosts:
            sides = {known.side for known in host.places}
            if place.side and sides - {None} and not sides & {place.side, "bilateral"}:
                return False
            host.places = [
                Place((*known.sites, *place.sites), known.side or place.side) for known in host.places or [Place()]
            ]
        return True

    def _extend_across_sentences(self, phrase: Phrase) -> bool:
        """ "It measures 8 mm." and a category on a line of its own."""
        refers_back = phrase.tokens[0].name == "it" or has(phrase.tokens, {"size", "category"})
        if phrase.place or not refers_back or self._hosts[-1].head.stance == "absent":
            return False
        for host in self._hosts:
            host.attributes = host.attributes + phrase.attributes
        return True

    def _leads_on(self, phrase: Phrase, following: Phrase | None) -> bool:
        if not following or (phrase.is_statement and phrase.has_organ and not has(phrase.tokens[:1], {"verb", "seen"})):
            return False
        listing = following.joiner == "comma" and not (phrase.han and phrase.place and not self._asking)
        return following.joiner in _LISTS or listing

    def _leave(self, phrases: list[Phrase], following: Phrase | None) -> None:
        """Phrases that describe no finding. A query asks for anything that fits them."""
        for phrase in phrases:
            self._hosts = [] if phrase.place else self._hosts
            if following and following.joiner == "colon":
                self._heading = phrase.place
            elif has(phrase.tokens, {"category"}) or (
                self._asking and (phrase.has_organ or has(phrase.tokens, {"size"}))
            ):
                said = next(token for token in phrase.tokens if token.kind in ("category", "site", "tissue", "size"))
                self._mention([Token("finding", ABNORMALITY, "", said.start, said.end, said.stance)], phrase, [], [])

    def _move_topic(self, phrase: Phrase) -> None:
        place = phrase.place
        if phrase.has_organ:
            self._topic = place
            if not any(self._lexicon.is_a(site, organ) for site in place.sites for organ in self._heading.sites):
                self._heading = Place()
        elif place:
            side = place.side or (None if "parenchyma" in place.sites else self._topic.side)
            self._topic = Place(self._organs(self._topic) + place.sites, side)

    def _organs(self, place: Place) -> tuple[str, ...]:
        return tuple(site for site in place.sites if self._lexicon.entries[site].kind != "zone")
