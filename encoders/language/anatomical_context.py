"""Tracks which anatomical site the text is about. A Chinese report names an organ once, and then only its parts."""

from encoders.language.levels import INTERSPACES, VERTEBRAE
from encoders.language.lexicon_index import SPINE_REGIONS, Lexicon
from encoders.language.phrases import Phrase, Place
from encoders.language.tokens import has

_MOST_LEVELS = 12


class AnatomicalContext:
    def __init__(self, lexicon: Lexicon) -> None:
        self.heading = Place()
        """As in "Liver: ...". It holds until another organ is named."""
        self._lexicon = lexicon
        self._current = Place()
        self._subject: tuple[str, ...] = ()
        """The organ that a sentence last opened with."""
        self._opened = False
        self.levels: tuple[str, ...] = ()
        """As in "L4-5: ..." and "At L4-5, ...". They hold to the end of the paragraph, or until others are named."""
        self.topic: tuple[str, ...] = ()
        """The one organ that the paragraph was last about."""
        self._first_topic: tuple[str, ...] = ()
        self.described = Place()
        """That organ with its side, if it was the subject: "The left kidney measures 11 cm"."""
        self._listing = False

    def start_paragraph(self) -> None:
        self.levels = self.topic = ()
        self.described = Place()

    def enter(self, phrase: Phrase) -> None:
        """A vertebra sets the level only where it opens a sentence: "the L5 root" is seen at L4-5."""
        opens = phrase.joiner == "start" or self._listing
        named = [site for site in phrase.place.sites if site in INTERSPACES or (opens and site in VERTEBRAE)]
        if named and not (
            self.levels
            and any(self._lexicon.is_a(level, named[0]) for level in self.levels[-1:])
            and named[0] in VERTEBRAE
        ):
            self.levels = (*(self.levels if self._listing else ()), *named)[-_MOST_LEVELS:]
        elif any(site in SPINE_REGIONS for site in phrase.place.sites) or (phrase.han and phrase.joiner == "start"):
            self.levels = ()
        self._listing = bool(named) and not phrase.heads and not has(phrase.tokens, {"normal"})

    def start_sentence(self, phrases: list[Phrase]) -> None:
        """A template's heading leaves the last organ behind, unless it is only a side or a lobe of it."""
        if phrases[1:] and phrases[1].joiner == "colon":
            heading = phrases[0]
            self._subject = self._subject if heading.heads or heading.han or heading.place.side else ()
        self._current = Place(self._subject)
        self._opened = self._listing = False
        if self._first_topic and self.topic:
            # "The small bowel is dilated, while the colon is not" was about the small bowel.
            self.topic = self._first_topic
        self._first_topic = ()

    def around(self, phrase: Phrase) -> Place:
        """余实质 returns to the subject. A sentence inherits the last site only if it names a part, or says 内."""
        if "parenchyma" in phrase.place.sites:
            return Place(self._subject)
        leans = self._opened or phrase.place or has(phrase.tokens[:2], {"preposition", "member"})
        return self._current if leans else self.heading

    def follow(self, phrase: Phrase) -> None:
        place = phrase.place
        if not phrase.has_organ and (homes := self._homes(phrase)):
            # 前列腺增生伴钙化 names the prostate only in its finding.
            known = any(self._lexicon.is_a(organ, homes[0]) for organ in self._current.sites)
            self._current = self._current if known else Place((*homes, *place.sites), place.side)
            self.topic, self._opened = self.topic if known else homes, True
            return
        organs = self._organs(place)
        if place.side and not organs:
            # That nodules are bilateral says nothing of the next finding.
            is_both = place.side == "bilateral" and bool(phrase.heads)
            self.described = Place(self.described.sites, None if self._opened or is_both else place.side)
        if named := self._lexicon.most_exact(filter(self._lexicon.is_organ, organs)):
            listed = phrase.joiner in ("and", "or", "comma") and not phrase.han and self._opened
            is_subject = not (
                self._opened or (any(head.kind == "finding" for head in phrase.heads[:1]) and not phrase.is_statement)
            )
            is_subject = is_subject and not has(phrase.tokens[:2], {"verb", "finding", "negation"})
            self.described = Place(named, place.side) if is_subject else Place()
            self.topic = named if len(named) == 1 and not (listed and named != self.topic) else ()
            self._first_topic = self._first_topic or (self.topic if phrase.is_statement else ())
        within = any(self._lexicon.is_a(organ, known) for organ in organs for known in self._organs(self._current))
        if within and self._opened and any(head.stance == "absent" for head in phrase.heads):
            # 导管不扩张 is an aside: what follows is in the organ, not in its duct.
            return
        if organs:
            levels = self._lexicon.levels_for(organs, self._current.sites if self._opened else self.heading.sites)
            self._current = Place(levels + place.sites, place.side or (self._current.side if within else None))
            self._subject = self._subject if self._opened else organs
            inside = any(self._lexicon.is_a(organ, known) for organ in organs for known in self.heading.sites)
            if not inside and not levels and self.heading.sites:
                self.heading = Place()
        elif place and not phrase.has_organ:
            around = self.around(phrase)
            self._current = Place(self._organs(around) + place.sites, place.side or around.side)
        self._opened = self._opened or bool(place)

    def _homes(self, phrase: Phrase) -> tuple[str, ...]:
        homes = (self._lexicon.home(head.name) for head in phrase.heads if head.stance != "absent")
        return tuple(home for home in homes if home and self._lexicon.is_organ(home))[-1:]

    def _organs(self, place: Place) -> tuple[str, ...]:
        return tuple(site for site in place.sites if self._lexicon.entries[site].kind == "site")
