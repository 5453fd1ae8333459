"""Binds places and attributes to the findings that they describe."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from encoders.language.anatomical_context import AnatomicalContext
from encoders.language.associations import is_adjective, link
from encoders.language.disambiguation import is_lesion
from encoders.language.heads import Heads
from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import MAX_PLACES, Mention, listed_places, plurality
from encoders.language.phrases import OWN, Phrase, Place, split_phrases
from encoders.language.sides import shares_side
from encoders.language.tokens import CONTENT, MEASURES, Source, Token, has
from schemas.records.findings import ABNORMALITY, NORMAL

_TELLING = {"word", "descriptor", "modifier", "tissue", *MEASURES}
_BESIDE_THE_LUNGS = ("heart", "aorta", "mediastinum")
_LISTS = ("and", "or")


class RelationExtractor:
    """Takes a section's sentences in order, since a sentence can refer to the one before."""

    def __init__(self, lexicon: Lexicon, source: Source) -> None:
        self.mentions: list[Mention] = []
        self.remarks: list[Mention] = []
        """The phrases that say something in words which name no finding."""
        self._folded = source.folded
        self._sentence = (0, 0)
        self._was_heading = False
        self._lexicon = lexicon
        self._is_lesion = partial(is_lesion, lexicon)
        self._is_query = source.is_query
        self._heads = Heads(lexicon, is_query=source.is_query)
        self._context = AnatomicalContext(lexicon)
        self._hosts: list[Mention] = []
        """The mentions that a phrase would describe if it has no finding of its own."""
        self._previous: list[Mention] = []
        """The mentions of the sentence's last phrase that had any."""
        self._listed: list[Place] = []
        """The places that the sentence last named without a finding, as in T12、L3椎体改变，考虑骨折."""

    def take(self, sentence: list[Token]) -> None:
        phrases = split_phrases(sentence)
        if "\n" in self._folded[self._sentence[1] : sentence[0].start] and not self._was_heading:
            self._context.start_paragraph()
        self._sentence = sentence[0].start, sentence[-1].end
        self._context.start_sentence(phrases)
        first = len(self.mentions)
        self._previous, self._listed = [], []
        waiting: list[Phrase] = []
        for phrase, following in zip(phrases, [*phrases[1:], None], strict=False):
            self._context.enter(phrase)
            heads = self._heads.of(phrase, self._hosts, self._previous)
            if not heads and self._is_query and self._stands_alone(phrase, following):
                self._remark([*waiting, phrase])
                waiting, self._hosts = [], []
            elif heads:
                apart = [part for part in waiting if self._is_another(part, phrase)]
                for part in apart:
                    borrowed = [] if part.place.sites else [token for token in phrase.tokens if token.kind in SITES]
                    borrowed += [] if part.place.side else [token for token in phrase.tokens if token.kind == "side"]
                    self._mention(heads, Phrase(part.joiner, part.tokens + borrowed), [])
                self._mention(heads, phrase, [] if apart else waiting)
                waiting = []
            elif not self._extend(phrase, following):
                waiting.append(phrase)
                if not self._leads_on(phrase, following):
                    self._listed = listed_places(self._lexicon, waiting) or self._listed
                    self._leave(waiting, following)
                    waiting = []
            if not self._is_query and (not heads or "word" in phrase.kinds):
                self._remark([phrase], heads)
            self._context.follow(phrase)
        self._was_heading = not has(sentence, {"finding", "feature", "normal", "verb"})
        link(self._lexicon, self.mentions[first:], sentence)

    def _is_another(self, part: Phrase, phrase: Phrase) -> bool:
        """As in "small right and large left effusions", and "a 7 mm and a 5 mm nodule"."""
        sized = not self._is_query and has(part.tokens, {"size"}) and has(phrase.tokens, {"size"})
        return sized or bool(part.place and has(part.tokens, OWN) and has(phrase.tokens, OWN))

    def _stands_alone(self, phrase: Phrase, following: Phrase | None) -> bool:
        """In "effusion or tracheomalacia", the unknown word is a finding. In "retrocaval or hilar nodes" it is not."""
        last = next((token for token in reversed(phrase.tokens) if token.kind in CONTENT), None)
        if not last or not any(token.kind == "word" for token in phrase.tokens):
            return False
        shares_head = following and following.joiner in _LISTS and not has(following.tokens[:1], HEADS)
        if shares_head and (is_adjective(last) or last.kind != "word"):
            return False
        return phrase.joiner != "comma" or not self._hosts or last.stance == "absent"

    def _remark(self, parts: list[Phrase], heads: Sequence[Token] = ()) -> None:
        """One for each stance in which the phrase has words that none of its findings has taken."""
        phrase, tokens = parts[-1], [token for part in parts for token in part.tokens]
        if has(tokens, {"normal"}):
            return
        kinds = CONTENT if self._is_query else _TELLING
        telling = [token for token in tokens if token.kind in kinds and all(token.stance != h.stance for h in heads)]
        telling = [token for token in telling if not (heads and token.stance == "present")]
        telling = [token for token in telling if token.kind == "word"][:1] or telling[:1] if self._is_query else telling
        if not heads and not self._is_query and not any(token.is_unknown for token in telling):
            last = self.remarks[-1] if self.remarks else None
            if last and last.sentence == self._sentence and not self._previous and not phrase.place:
                # "A node, measuring 2 cm"
                last.add(phrase.attributes)
                return
            if self._previous and not phrase.has_organ:
                return
            # 胆囊未见显示
            unseen = [token for token in tokens if token.kind == "site" and token.stance == "absent"]
            telling += unseen if phrase.is_statement or "negation" in phrase.kinds else []
        for token in {token.stance: token for token in telling}.values():
            head = replace(token, kind="word", name=ABNORMALITY)
            attributes = [each for part in parts for each in part.attributes]
            places = listed_places(self._lexicon, parts)
            remark = Mention(head, phrase, places, attributes, tokens[0].start, tokens[-1].end, self._setting(phrase))
            self._situate(remark, tokens)
            self.remarks.append(remark)

    def _situate(self, mention: Mention, tokens: list[Token]) -> None:
        mention.sentence, mention.levels, mention.topic = self._sentence, self._context.levels, self._context.topic
        elsewhere = any(self._lexicon.entries[head.name].usual for head in mention.phrase.heads)
        if elsewhere and any(self._lexicon.is_a(site, organ) for site in mention.topic for organ in _BESIDE_THE_LUNGS):
            # "The aorta is tortuous. Calcified granuloma."
            mention.topic = ()
        mention.nearby = [self._context.heading]
        if not mention.phrase.has_organ:
            mention.nearby.insert(0, self._context.described)
        mention.attach(tokens)

    def _mention(self, heads: list[Token], phrase: Phrase, waiting: list[Phrase]) -> None:
        parts = [*waiting, phrase]
        places = listed_places(self._lexicon, parts)
        attributes = [token for part in reversed(parts) for token in part.attributes] + self._inherited(phrase)
        said = [token for part in parts for token in part.tokens if token.kind in CONTENT - {"word"}] + heads
        span = min(token.start for token in said), max(token.end for token in said)
        features = [head for head in heads if head.kind == "feature"]
        named = [head for head in heads if head.kind != "feature"]
        if self._refers_back(named, phrase):
            for host in self._hosts:
                host.add(attributes + features)
                host.attach(phrase.tokens)
            self._previous, heads, named = self._hosts, features, []
            if not heads:
                return
        setting, explained = self._setting(phrase), self._explained(phrase)
        mentions = [Mention(head, phrase, list(places), [], *span, setting) for head in heads]
        self._share_home(mentions)
        for mention in mentions:
            mention.add(attributes + [feature for feature in features if feature is not mention.head])
            mention.add([] if self._is_query else plurality(mention.head))
            self._situate(mention, [token for part in parts for token in part.tokens])
            mention.explains = explained
            mention.follows_finding = bool(self._previous)
            mention.describes = mention.head.kind == "feature" and bool(named)
        if self._is_query:
            self._fold_adjectives(mentions)
        self._share_back(phrase, places)
        if not named and self._previous and not phrase.has_organ and phrase.joiner in ("with", "comma", "and"):
            for host in self._hosts:
                host.add(features)
                host.attach(phrase.tokens)
            for mention in mentions if self._is_query and self._hosts and phrase.joiner == "with" else ():
                mention.restates = True
        elif self._describes_host(named, phrase):
            for host in self._hosts:
                host.add(attributes + features)
        elif any(head.stance != "absent" for head in named) or phrase.has_organ or not self._previous:
            self._hosts = [mention for mention in mentions if mention.head.name != NORMAL and not mention.describes]
        self._previous, self._listed = mentions, []
        self.mentions += mentions

    def _share_home(self, mentions: list[Mention]) -> None:
        """The adhesions of 胸膜增厚粘连 are pleural, and the calcification of "calcified adenopathy" is in nodes."""
        housed = next((mention for mention in mentions if self._lexicon.home(mention.head.name)), None)
        for mention in mentions if housed else ():
            if housed and not self._lexicon.home(mention.head.name):
                mention.reaches += (self._lexicon.home(housed.head.name),)
                mention.setting = mention.setting if mention.phrase.has_organ else self._where(housed)

    def _describes_host(self, named: list[Token], phrase: Phrase) -> bool:
        """In 结节，边缘毛糙，大小约2cm the size is still the nodule's."""
        lexicon, hosts = self._lexicon, self._hosts
        if not (phrase.han and self._previous and hosts and not phrase.has_organ) or self._is_query:
            return False
        own = any(lexicon.is_a(head.name, "lesion") or lexicon.home(head.name) or head.probable for head in named)
        return not own and lexicon.is_a(hosts[-1].head.name, "lesion")

    def _fold_adjectives(self, mentions: list[Mention]) -> None:
        """ "Obstructing ureteral stone" asks for one thing."""
        *others, last = sorted(mentions, key=lambda mention: mention.head.start)
        for other in others if last.head.kind == "finding" and last.head.name != "opacity" else ():
            suffix = self._folded[other.head.end : other.head.end + 1]
            if other.head.kind == "finding" and (is_adjective(other.head) or suffix in ("性", "样", "状", "型")):
                other.describes = True
                last.add([other.head])

    def _explained(self, phrase: Phrase) -> Mention | None:
        """The finding that "consistent with" or 考虑 gives a diagnosis for, in this sentence or the one before."""
        hedged = any(head.probable or head.stance == "uncertain" for head in phrase.heads)
        if self._is_query or not self._hosts:
            return None
        host = self._hosts[-1]
        if not self._previous:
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
        if bare and phrase.joiner == "comma" and self._previous and self._sentence[1] == phrase.tokens[-1].end:
            # "The nodule measures 2 HU, an adenoma."
            return host if self._lexicon.is_a(host.head.name, "lesion") else None
        if not (hedged or phrase.joiner == "link"):
            return None
        opens = phrase.joiner == "link" or has(phrase.tokens[:3], {"doubt"})
        refers = (
            self._previous or phrase.han or phrase.joiner == "link" or has(phrase.tokens[:1], {"article", "filler"})
        )
        listed = phrase.joiner in _LISTS and host.explains
        if host.head.stance == "absent" or not refers:
            return None
        return host.explains if listed else host if opens else None

    def _inherited(self, phrase: Phrase) -> list[Token]:
        """ "The largest" of several hypoechoic nodules is hypoechoic too."""
        if not has(phrase.tokens, {"member"}) or not self._hosts:
            return []
        groups = (mention for mention in self.mentions[:-MAX_PLACES:-1] if not has(mention.phrase.tokens, {"member"}))
        group = next((mention for mention in groups if mention.head.name == self._hosts[0].head.name), self._hosts[0])
        return [token for token in group.phrase.attributes if token.kind == "descriptor" and token.name != "multiple"]

    def _refers_back(self, named: list[Token], phrase: Phrase) -> bool:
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
            named[0].han and self._previous and not has(before, CONTENT - {"word"} | {"seen", "article"})
        ):
            return False
        recent = [mention for mention in self.mentions[-MAX_PLACES:] if mention.head.name == named[0].name]
        group = [mention for mention in recent if mention.head.stance == "present"]
        if not group or not (any(host is group[-1] for host in self._hosts) or (definite and len(group) == 1)):
            return False
        plural = named[0].text.endswith("s") or any(token.text == "上述" for token in before)
        earlier = takewhile(lambda mention: plural and not mention.has_margin, reversed(group[:-1]))
        self._hosts = [*earlier, group[-1]]
        return True

    def _setting(self, phrase: Phrase) -> list[Place]:
        last = self._previous[-1] if self._previous else None
        if not phrase.heads and self._hosts and not phrase.han and (last or has(phrase.tokens, {"member"})):
            return self._hosts[0].places[:1] or self._hosts[0].setting
        hedged = any(token.probable or token.stance == "uncertain" for token in phrase.tokens[-1:] + phrase.heads)
        explains = phrase.joiner == "link" or hedged
        if last and explains and not phrase.place and self._lexicon.is_a(last.head.name, "lymphadenopathy"):
            # Enlarged nodes that may be metastases are metastases in nodes.
            return [Place((*place.sites, "lymph node"), place.side) for place in last.places or [Place()]]
        several = self._listed or (self._where(last) if last and last.places and last.head.stance != "absent" else [])
        if phrase.han and several[1:] and not phrase.place and (explains or phrase.joiner != "comma" or self._listed):
            return several
        if phrase.han or (phrase.place.sites and not phrase.has_organ):
            return [self._context.around(phrase)]
        if last and phrase.joiner in _LISTS and not (phrase.is_statement and last.phrase.is_statement):
            other_kind = not self._is_lesion(last.head) and any(map(self._is_lesion, phrase.heads))
            fresh = other_kind or has(phrase.tokens, {"severity", "article", "trend"})
            if phrase.joiner == "or" or not fresh:
                return last.places or last.setting
        if phrase.joiner in ("link", "with", "colon") or (last and hedged):
            last = last or self._explained(phrase)
            return self._where(last) if last else [self._context.around(phrase)]
        explained = self._explained(phrase)
        return (explained.places or explained.setting) if explained else [self._context.heading]

    def _where(self, mention: Mention) -> list[Place]:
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

    def _share_back(self, phrase: Phrase, places: list[Place]) -> None:
        """In "atelectasis or scarring at the left base", both are at the left base."""
        if phrase.joiner in _LISTS and phrase.ends_in_place and not has(phrase.tokens[:1], {"article", "severity"}):
            for mention in self._previous:
                if not mention.places:
                    mention.setting = places

    def _extend(self, phrase: Phrase, following: Phrase | None) -> bool:
        """Gives a phrase without a finding to the last finding, if it says more about that."""
        if not self._hosts:
            return False
        if not self._previous:
            return self._extend_across_sentences(phrase)
        last, place = self._hosts[-1], phrase.place
        if place and phrase.kinds & {"negation", "normal"} and last.head.stance != "absent":
            # "On the right, none on the left"
            return False
        # "Cysts in the liver and kidneys are seen" has one verb for both.
        is_item = not phrase.is_statement or (phrase.is_only_seen and not last.phrase.is_statement)
        if place and phrase.joiner in (*_LISTS, "comma") and last.phrase.ends_in_place and is_item:
            for host in self._hosts:
                earlier = host.places[-1] if host.places else Place()
                side = earlier.side if shares_side(self._lexicon, place.sites, earlier.sites) else None
                host.places.append(Place(place.sites or earlier.sites, place.side or side))
        elif place and (self._starts_anew(phrase, following) or not self._narrow(place)):
            affirms = not phrase.kinds & {"verb", "normal", "negation"} and place.side is None
            for host in self._hosts if phrase.joined_by == "with" and affirms and not self._is_query else ():
                # "A fracture with intra-articular extension"
                host.reaches += place.sites
                host.attach(phrase.tokens)
            return False
        for host in self._hosts:
            host.add(phrase.attributes)
            host.attach(phrase.tokens)
            if phrase.attributes or place:
                host.end = max(host.end, *(token.end for token in phrase.tokens if token.kind in CONTENT | {"bound"}))
        return True

    def _starts_anew(self, phrase: Phrase, following: Phrase | None) -> bool:
        """位于下极 adds to a finding's place. 余腺体, another organ and the head of a list speak of something else."""
        if "parenchyma" in phrase.place.sites or (following and following.joiner in _LISTS and not phrase.is_statement):
            return True
        if not self._is_lesion(self._hosts[-1].head) and has(phrase.tokens, {"descriptor"}):
            return True
        placed = any(place.sites for place in self._hosts[-1].places) or not self._is_lesion(self._hosts[-1].head)
        leads = not phrase.han and (phrase.tokens[0].kind == "preposition" or (phrase.locates and not placed))
        return phrase.has_organ and not leads and (placed or has(phrase.tokens, {"verb", "descriptor", "word"}))

    def _narrow(self, place: Place) -> bool:
        sides = {known.side for host in self._hosts for known in host.places} - {None}
        if place.side and sides and not sides & {place.side, "bilateral"}:
            return False
        for host in self._hosts:
            olds = host.places or [Place()]
            host.places = [Place(tuple(dict.fromkeys(old.sites + place.sites)), old.side or place.side) for old in olds]
        return True

    def _extend_across_sentences(self, phrase: Phrase) -> bool:
        """ "It measures 8 mm." and a category on a line of its own."""
        measured = has(phrase.tokens, {"size", "suv", "category"}) or (
            "percent" in phrase.kinds and "word" not in phrase.kinds
        )
        refers_back = phrase.tokens[0].name == "it" or measured
        graded = has(phrase.tokens, {"category"}) and has(self._hosts[-1].attributes, {"category"})
        if phrase.place or graded or not refers_back or self._hosts[-1].head.stance == "absent":
            return False
        for host in self._hosts:
            host.add(phrase.attributes)
            host.attach(phrase.tokens)
        self._previous = self._hosts
        return True

    def _leads_on(self, phrase: Phrase, following: Phrase | None) -> bool:
        """It is the first part of a list, as in "left and right effusions" and "small, new effusion"."""
        if not following or (phrase.is_statement and phrase.has_organ and not has(phrase.tokens[:1], {"verb", "seen"})):
            return False
        return following.joiner in _LISTS or (following.joiner == "comma" and (self._is_query or not phrase.han))

    def _leave(self, phrases: list[Phrase], following: Phrase | None) -> None:
        """Handles phrases that describe no finding. In a query, a bare site stands for any abnormality there."""
        for phrase in phrases:
            self._hosts = [] if phrase.has_organ else self._hosts
            kinds = ("category", "site", "tissue", *MEASURES) if self._is_query else ("category",)
            said = next((token for token in phrase.tokens if token.kind in kinds), None)
            alone = phrase.joiner == "start" and not following and not has(phrase.tokens, CONTENT - {"site", "side"})
            if (following and following.joiner == "colon") or (alone and not self._is_query):
                sites = dict.fromkeys(site for part in phrases for site in part.place.sites)
                self._context.heading = Place(tuple(sites), phrase.place.side)
            elif said and not (
                self._is_query and any(token.kind == "word" and not token.name for token in phrase.tokens)
            ):
                self._mention([replace(said, kind="finding", name=ABNORMALITY, text="")], phrase, [])
            elif self._is_query and has(phrase.tokens, CONTENT):
                self._remark([phrase])
