"""What a section has said so far, by which its next phrase is understood: where it is, and what it refers to."""

from functools import partial
from itertools import takewhile

from encoders.language.anatomical_context import AnatomicalContext
from encoders.language.disambiguation import is_lesion
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import MAX_PLACES, Mention
from encoders.language.phrases import LISTS, Phrase, Place
from encoders.language.tokens import CONTENT, Token, has
from schemas.records.findings import NORMAL

_BESIDE_THE_LUNGS = ("heart", "aorta", "mediastinum")


class Discourse:
    def __init__(self, lexicon: Lexicon, *, is_query: bool) -> None:
        self._lexicon = lexicon
        self._is_lesion = partial(is_lesion, lexicon)
        self._is_query = is_query
        self.mentions: list[Mention] = []
        self.sentence = (0, 0)
        self.context = AnatomicalContext(lexicon)
        self.hosts: list[Mention] = []
        """The mentions that a phrase would describe if it has no finding of its own."""
        self.previous: list[Mention] = []
        """The mentions of the sentence's last phrase that had any."""
        self.listed: list[Place] = []
        """The places that the sentence last named without a finding, as in T12、L3椎体改变，考虑骨折."""

    def situate(self, mention: Mention, tokens: list[Token]) -> None:
        mention.sentence, mention.levels, mention.topic = self.sentence, self.context.levels, self.context.topic
        elsewhere = any(self._lexicon.entries[head.name].usual for head in mention.phrase.heads)
        if elsewhere and any(self._lexicon.is_a(site, organ) for site in mention.topic for organ in _BESIDE_THE_LUNGS):
            # "The aorta is tortuous. Calcified granuloma."
            mention.topic = ()
        mention.nearby = [self.context.heading]
        if not mention.phrase.has_organ:
            mention.nearby.insert(0, self.context.described)
        mention.attach(tokens)

    def setting(self, phrase: Phrase) -> list[Place]:
        last = next((each for each in reversed(self.previous) if not each.describes), None)
        last = last or next(reversed(self.previous), None)
        if not phrase.heads and self.hosts and not phrase.han and (last or has(phrase.tokens, {"member"})):
            return self.hosts[0].places[:1] or self.hosts[0].setting
        hedged = any(token.probable or token.stance == "uncertain" for token in phrase.tokens[-1:] + phrase.heads)
        explains = phrase.joiner == "link" or hedged
        if last and explains and not phrase.place and self._lexicon.is_a(last.head.name, "lymphadenopathy"):
            # Enlarged nodes that may be metastases are metastases in nodes.
            return [Place((*place.sites, "lymph node"), place.side) for place in last.places or [Place()]]
        several = self.listed or (self.where(last) if last and last.places and last.head.stance != "absent" else [])
        if phrase.han and several[1:] and not phrase.place and (explains or phrase.joiner != "comma" or self.listed):
            return several
        goes_on = has(phrase.tokens[:1], {"verb"}) or phrase.joiner in ("link", "with")
        if self.listed and goes_on and not (phrase.han or phrase.place):
            # "The nodes measure 2 cm and are enlarged"
            return self.listed
        if phrase.han or (phrase.place.sites and not phrase.has_organ):
            return [self.context.around(phrase)]
        if last and phrase.joiner in LISTS and not (phrase.is_statement and last.phrase.is_statement):
            other_kind = not self._is_lesion(last.head) and any(map(self._is_lesion, phrase.heads))
            fresh = other_kind or has(phrase.tokens, {"severity", "article", "trend"})
            if phrase.joiner == "or" or not fresh:
                return last.places or last.setting
        if phrase.joiner in ("link", "with", "colon") or (last and hedged):
            last = last or self.explained(phrase)
            return self.where(last) if last else [self.context.around(phrase)]
        explained = self.explained(phrase)
        return (explained.places or explained.setting) if explained else [self.context.heading]

    def where(self, mention: Mention) -> list[Place]:
        """ "Cholelithiasis with sludge" names the gallbladder only in its finding."""
        home = self._lexicon.home(mention.head.name)
        places = mention.places or mention.setting or [Place()]
        if not home or self._is_query or mention.head.stance == "absent":
            return places
        return [
            place
            if any(self._lexicon.is_a(site, home) for site in place.sites)
            else Place((*place.sites, home), place.side)
            for place in places
        ]

    def share_home(self, mentions: list[Mention]) -> None:
        """The adhesions of 胸膜增厚粘连 are pleural, and the calcification of "calcified adenopathy" is in nodes."""
        housed = next((mention for mention in mentions if self._lexicon.home(mention.head.name)), None)
        for mention in mentions if housed else ():
            if housed and not self._lexicon.home(mention.head.name):
                mention.reaches += (self._lexicon.home(housed.head.name),)
                mention.setting = mention.setting if mention.phrase.has_organ else self.where(housed)

    def explained(self, phrase: Phrase) -> Mention | None:
        """The finding that "consistent with" or 考虑 gives a diagnosis for, in this sentence or the one before."""
        hedged = any(head.probable or head.stance == "uncertain" for head in phrase.heads)
        if self._is_query or not self.hosts:
            return None
        host = self.hosts[-1]
        if not self.previous:
            # A diagnosis explains what the sentence before it was chiefly about.
            alike = [each for each in self.mentions[-MAX_PLACES:] if each.sentence == host.sentence]
            stated = [
                each
                for each in alike
                if each.head.stance == "present" and each.head.name != NORMAL and not each.describes
            ]
            host = next(
                (each for each in stated if self._lexicon.is_a(each.head.name, "lesion")), (stated or [host])[0]
            )
        bare = phrase.kinds <= {"article", "finding", "descriptor"} and phrase.tokens[0].name == "a"
        if bare and phrase.joiner == "comma" and self.previous and self.sentence[1] == phrase.tokens[-1].end:
            # "The nodule measures 2 HU, an adenoma."
            return host if self._lexicon.is_a(host.head.name, "lesion") else None
        if not (hedged or phrase.joiner == "link"):
            return None
        opens = phrase.joiner == "link" or has(phrase.tokens[:3], {"doubt"})
        refers = self.previous or phrase.han or phrase.joiner == "link" or has(phrase.tokens[:1], {"article", "filler"})
        listed = phrase.joiner in LISTS and host.explains
        if host.head.stance == "absent" or not refers:
            return None
        return host.explains if listed else host if opens else None

    def inherited(self, phrase: Phrase) -> list[Token]:
        """ "The largest" of several hypoechoic nodules is hypoechoic too."""
        if not has(phrase.tokens, {"member"}) or not self.hosts:
            return []
        groups = (mention for mention in self.mentions[:-MAX_PLACES:-1] if not has(mention.phrase.tokens, {"member"}))
        group = next((mention for mention in groups if mention.head.name == self.hosts[0].head.name), self.hosts[0])
        return [token for token in group.phrase.attributes if token.kind == "descriptor" and token.name != "multiple"]

    def refers_back(self, named: list[Token], phrase: Phrase) -> bool:
        """上述结节 and "the nodule" are those just described, and become the hosts."""
        if len(named) != 1 or phrase.place or named[0].stance != "present" or has(phrase.tokens, {"member"}):
            return False
        before = phrase.tokens[: phrase.tokens.index(named[0])] if named[0] in phrase.tokens else []
        leading = [
            token
            for token in before
            if token.kind not in ("filler", "descriptor", "severity", "trend", "earlier", "seen")
        ]
        definite = any(token.name in ("the", "it") for token in leading[-1:])
        if not definite and not (
            named[0].han and self.previous and not has(before, CONTENT - {"word"} | {"seen", "article"})
        ):
            return False
        recent = [mention for mention in self.mentions[-MAX_PLACES:] if mention.head.name == named[0].name]
        group = [mention for mention in recent if mention.head.stance == "present"]
        if not group or not (any(host is group[-1] for host in self.hosts) or (definite and len(group) == 1)):
            return False
        plural = named[0].text.endswith("s") or any(token.text == "上述" for token in before)
        earlier = takewhile(lambda mention: plural and not mention.has_margin, reversed(group[:-1]))
        self.hosts = [*earlier, group[-1]]
        return True

    def describes_host(self, named: list[Token], phrase: Phrase) -> bool:
        """In 结节，边缘毛糙，大小约2cm the size is still the nodule's."""
        lexicon, hosts = self._lexicon, self.hosts
        if not (phrase.han and self.previous and hosts and not phrase.has_organ) or self._is_query:
            return False
        own = any(lexicon.is_a(head.name, "lesion") or lexicon.home(head.name) or head.probable for head in named)
        return not own and lexicon.is_a(hosts[-1].head.name, "lesion")
