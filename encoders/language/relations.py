"""Binds places and attributes to the findings that they describe."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from encoders.language.associations import is_adjective, link, part_from_primary
from encoders.language.disambiguation import is_lesion
from encoders.language.discourse import Discourse
from encoders.language.heads import Heads
from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.lexicon_index import Lexicon
from encoders.language.measured_items import another_item, with_measures_apart
from encoders.language.mentions import Mention, listed_places, plurality
from encoders.language.phrases import LISTS, OWN, Phrase, Place, split_phrases
from encoders.language.sides import shares_side
from encoders.language.tokens import CONTENT, MEASURES, Source, Token, has
from schemas.records.findings import ABNORMALITY, NORMAL

_TELLING = {"word", "descriptor", "modifier", "tissue", *MEASURES}


class RelationExtractor:
    """Takes a section's sentences in order, since a sentence can refer to the one before."""

    def __init__(self, lexicon: Lexicon, source: Source) -> None:
        self._text = Discourse(lexicon, is_query=source.is_query)
        self.mentions = self._text.mentions
        self.remarks: list[Mention] = []
        """The phrases that say something in words which name no finding."""
        self._folded = source.folded
        self._was_heading = False
        self._lexicon = lexicon
        self._is_lesion = partial(is_lesion, lexicon)
        self._is_query = source.is_query
        self._heads = Heads(lexicon, is_query=source.is_query)

    def take(self, sentence: list[Token]) -> None:
        phrases = split_phrases(sentence if self._is_query else with_measures_apart(sentence))
        if "\n" in self._folded[self._text.sentence[1] : sentence[0].start] and not self._was_heading:
            self._text.context.start_paragraph()
        self._text.sentence = sentence[0].start, sentence[-1].end
        self._text.context.start_sentence(phrases)
        first = len(self.mentions)
        self._text.previous, self._text.listed = [], []
        waiting: list[Phrase] = []
        for phrase, following in zip(phrases, [*phrases[1:], None], strict=False):
            self._text.context.enter(phrase)
            is_item = not waiting and self._adds_item(phrase)
            heads = [] if is_item else self._heads.of(phrase, self._text.hosts, self._text.previous)
            if not heads and self._is_query and self._stands_alone(phrase, following):
                self._remark([*waiting, phrase])
                waiting, self._text.hosts = [], []
            elif heads:
                apart = [part for part in waiting if self._is_another(part, phrase)]
                for part in apart:
                    borrowed = [] if part.place.sites else [token for token in phrase.tokens if token.kind in SITES]
                    borrowed += [] if part.place.side else [token for token in phrase.tokens if token.kind == "side"]
                    self._mention(heads, Phrase(part.joiner, part.tokens + borrowed), [])
                self._mention(heads, phrase, [] if apart else waiting)
                waiting = []
            elif not (is_item or self._extend(phrase, following)):
                waiting.append(phrase)
                if not self._leads_on(phrase, following):
                    self._text.listed = listed_places(self._lexicon, waiting) or self._text.listed
                    self._leave(waiting, following)
                    waiting = []
            if not self._is_query and (not heads or "word" in phrase.kinds):
                self._remark([phrase], heads)
            self._text.context.follow(phrase)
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
        shares_head = following and following.joiner in LISTS and not has(following.tokens[:1], HEADS)
        if shares_head and (is_adjective(last) or last.kind != "word"):
            return False
        return phrase.joiner != "comma" or not self._text.hosts or last.stance == "absent"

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
            if last and last.sentence == self._text.sentence and not self._text.previous and not phrase.place:
                # "A node, measuring 2 cm"
                last.add(phrase.attributes)
                return
            if self._text.previous and not phrase.has_organ:
                return
            # 胆囊未见显示
            unseen = [token for token in tokens if token.kind == "site" and token.stance == "absent"]
            telling += unseen if phrase.is_statement or "negation" in phrase.kinds else []
        for token in {token.stance: token for token in telling}.values():
            head = replace(token, kind="word", name=ABNORMALITY)
            attributes = [each for part in parts for each in part.attributes]
            places = listed_places(self._lexicon, parts)
            remark = Mention(
                head, phrase, places, attributes, tokens[0].start, tokens[-1].end, self._text.setting(phrase)
            )
            self._text.situate(remark, tokens)
            self.remarks.append(remark)

    def _mention(self, heads: list[Token], phrase: Phrase, waiting: list[Phrase]) -> None:
        parts = [*waiting, phrase]
        places = listed_places(self._lexicon, parts)
        attributes = [token for part in reversed(parts) for token in part.attributes] + self._text.inherited(phrase)
        said = [token for part in parts for token in part.tokens if token.kind in CONTENT - {"word"}] + heads
        span = min(token.start for token in said), max(token.end for token in said)
        features = [head for head in heads if head.kind == "feature"]
        named = [head for head in heads if head.kind != "feature"]
        if self._text.refers_back(named, phrase):
            for host in self._text.hosts:
                host.add(attributes + features)
                host.attach(phrase.tokens)
            self._text.previous, heads, named = self._text.hosts, features, []
            if not heads:
                return
        setting, explained = self._text.setting(phrase), self._text.explained(phrase)
        mentions = [Mention(head, phrase, list(places), [], *span, setting) for head in heads]
        self._text.share_home(mentions)
        for mention in mentions:
            mention.add(attributes + [feature for feature in features if feature is not mention.head])
            mention.add([] if self._is_query else plurality(mention.head))
            self._text.situate(mention, [token for part in parts for token in part.tokens])
            mention.explains = explained
            mention.follows_finding = bool(self._text.previous)
            mention.describes = mention.head.kind == "feature" and bool(named)
        part_from_primary(self._lexicon, mentions)
        if self._is_query:
            self._fold_adjectives(mentions)
        self._share_back(phrase, places)
        if not named and self._text.previous and not phrase.has_organ and phrase.joiner in ("with", "comma", "and"):
            for host in self._text.hosts:
                host.add(features)
                host.attach(phrase.tokens)
            for mention in mentions if self._is_query and self._text.hosts and phrase.joiner == "with" else ():
                mention.restates = True
        elif self._text.describes_host(named, phrase):
            for host in self._text.hosts:
                host.add(attributes + features)
        elif any(head.stance != "absent" for head in named) or phrase.has_organ or not self._text.previous:
            self._text.hosts = [
                mention for mention in mentions if mention.head.name != NORMAL and not mention.describes
            ]
        self._text.previous, self._text.listed = mentions, []
        self.mentions += mentions

    def _fold_adjectives(self, mentions: list[Mention]) -> None:
        """ "Obstructing ureteral stone" asks for one thing."""
        *others, last = sorted(mentions, key=lambda mention: mention.head.start)
        for other in others if last.head.kind == "finding" and last.head.name != "opacity" else ():
            suffix = self._folded[other.head.end : other.head.end + 1]
            is_own = other.head.kind == "finding" and other.head.text != "metastatic"
            if is_own and (is_adjective(other.head) or suffix in ("性", "样", "状", "型")):
                other.describes = True
                last.add([other.head])

    def _share_back(self, phrase: Phrase, places: list[Place]) -> None:
        """In "atelectasis or scarring at the left base", both are there. So is "a mass with necrosis in the liver"."""
        is_feature = phrase.joined_by == "with" and "finding" not in phrase.kinds and not self._is_query
        is_listed = phrase.joiner in LISTS and not has(phrase.tokens[:1], {"article", "severity"})
        if (is_listed or is_feature) and phrase.ends_in_place:
            for mention in self._text.previous:
                if not mention.places:
                    mention.setting = places

    def _extend(self, phrase: Phrase, following: Phrase | None) -> bool:
        """Gives a phrase without a finding to the last finding, if it says more about that."""
        if not self._text.hosts:
            return False
        if not self._text.previous:
            return self._extend_across_sentences(phrase)
        last, place = self._text.hosts[-1], phrase.place
        if place and phrase.kinds & {"negation", "normal"} and last.head.stance != "absent":
            # "On the right, none on the left"
            return False
        is_beside = phrase.joined_by == "adjacent to" and self._lexicon.is_a(last.head.name, "lesion")
        if is_beside and phrase.has_organ and not self._is_query:
            # A cyst "adjacent to the left kidney" is on the left, but is not the kidney's.
            return self._narrow(Place((), place.side)) if place.side else True
        # "Cysts in the liver and kidneys are seen" has one verb for both.
        is_shared = phrase.is_only_seen or any(token.text == "measure" for token in phrase.tokens)
        is_item = not phrase.is_statement or (is_shared and not last.phrase.is_statement)
        if place and phrase.joiner in (*LISTS, "comma") and last.phrase.ends_in_place and is_item:
            for host in self._text.hosts:
                earlier = host.places[-1] if host.places else Place()
                side = earlier.side if shares_side(self._lexicon, place.sites, earlier.sites) else None
                host.places.append(Place(place.sites or earlier.sites, place.side or side))
        elif place and (self._starts_anew(phrase, following) or not self._narrow(place)):
            affirms = not phrase.kinds & {"verb", "normal", "negation"} and place.side is None
            for host in self._text.hosts if phrase.joined_by == "with" and affirms and not self._is_query else ():
                # "A fracture with intra-articular extension"
                host.reaches += place.sites
                host.attach(phrase.tokens)
            return False
        for host in self._text.hosts:
            host.add(phrase.attributes)
            host.attach(phrase.tokens)
            if phrase.attributes or place:
                host.end = max(host.end, *(token.end for token in phrase.tokens if token.kind in CONTENT | {"bound"}))
        return True

    def _adds_item(self, phrase: Phrase) -> bool:
        if self._is_query or phrase.heads or not (self._text.previous and phrase.kinds & MEASURES):
            return False
        sentence = self._folded[slice(*self._text.sentence)]
        items = [item for host in self._text.hosts if (item := another_item(host, phrase, sentence))]
        if items:
            self.mentions += items
            self._text.hosts = self._text.previous = items
        return bool(items)

    def _starts_anew(self, phrase: Phrase, following: Phrase | None) -> bool:
        """位于下极 adds to a finding's place. 余腺体, another organ and the head of a list speak of something else."""
        if "parenchyma" in phrase.place.sites or (following and following.joiner in LISTS and not phrase.is_statement):
            return True
        if phrase.joiner == "with" and len(phrase.tokens) == 1 and following and following.joiner == "comma":
            # "Lung cancer with nodal, adrenal and osseous metastases"
            return not phrase.han
        if not self._is_lesion(self._text.hosts[-1].head) and has(phrase.tokens, {"descriptor"}):
            return True
        placed = any(place.sites for place in self._text.hosts[-1].places) or not self._is_lesion(
            self._text.hosts[-1].head
        )
        leads = not phrase.han and (phrase.tokens[0].kind == "preposition" or (phrase.locates and not placed))
        return phrase.has_organ and not leads and (placed or has(phrase.tokens, {"verb", "descriptor", "word"}))

    def _narrow(self, place: Place) -> bool:
        sides = {known.side for host in self._text.hosts for known in host.places} - {None}
        if place.side and sides and not sides & {place.side, "bilateral"}:
            return False
        for host in self._text.hosts:
            olds = host.places or [Place()]
            host.places = [Place(tuple(dict.fromkeys(old.sites + place.sites)), old.side or place.side) for old in olds]
        return True

    def _extend_across_sentences(self, phrase: Phrase) -> bool:
        """ "It measures 8 mm." and a category on a line of its own."""
        measured = has(phrase.tokens, {"size", "suv", "category"}) or (
            "percent" in phrase.kinds and "word" not in phrase.kinds
        )
        refers_back = phrase.tokens[0].name == "it" or measured
        graded = has(phrase.tokens, {"category"}) and has(self._text.hosts[-1].attributes, {"category"})
        if phrase.place or graded or not refers_back or self._text.hosts[-1].head.stance == "absent":
            return False
        for host in self._text.hosts:
            host.add(phrase.attributes)
            host.attach(phrase.tokens)
        self._text.previous = self._text.hosts
        return True

    def _leads_on(self, phrase: Phrase, following: Phrase | None) -> bool:
        """It is the first part of a list, as in "left and right effusions" and "small, new effusion"."""
        if not following or (phrase.is_statement and phrase.has_organ and not has(phrase.tokens[:1], {"verb", "seen"})):
            return False
        return following.joiner in LISTS or (following.joiner == "comma" and (self._is_query or not phrase.han))

    def _leave(self, phrases: list[Phrase], following: Phrase | None) -> None:
        """Handles phrases that describe no finding. In a query, a bare site stands for any abnormality there."""
        for phrase in phrases:
            self._text.hosts = [] if phrase.has_organ else self._text.hosts
            kinds = ("category", "site", "tissue", *MEASURES) if self._is_query else ("category",)
            said = next((token for token in phrase.tokens if token.kind in kinds), None)
            alone = phrase.joiner == "start" and not following and not has(phrase.tokens, CONTENT - {"site", "side"})
            if (following and following.joiner == "colon" and "category" not in phrase.kinds) or (
                alone and not self._is_query
            ):
                sites = dict.fromkeys(site for part in phrases for site in part.place.sites)
                self._text.context.heading = Place(tuple(sites), phrase.place.side)
            elif said and not (
                self._is_query and any(token.kind == "word" and not token.name for token in phrase.tokens)
            ):
                self._mention([replace(said, kind="finding", name=ABNORMALITY, text="")], phrase, [])
            elif self._is_query and has(phrase.tokens, CONTENT):
                self._remark([phrase])
