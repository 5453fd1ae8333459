"""The lexicon in memory: which entry a run of words means, and how the entries are related."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from encoders.language import levels
from encoders.language.lexicon_files import CLOSED, CONCEPTS, HEADS, KINDS, RULES, SITES, Entry
from encoders.language.words import is_abbreviation, is_han, lemmas, root
from schemas.records.findings import AnatomicalSite

SPINE_REGIONS = ("cervical spine", "thoracic spine", "lumbar spine", "sacrum")
_CLASSES = frozenset({"bone", "bone marrow", "joint", "epidural space"})
"""Sites that are found all over the body, as tissues and zones are."""
_PLAIN_WORD = "not only"
"""The name of the entry that holds ordinary words."""
_OTHER_WORDS = ("ness", "ity", "ate")
"""A thickness is no thickening, and what is separate is no separation."""
_CATEGORY = re.compile(r"[A-Z][\w-]+ \d[A-Z]?")
_RARE = 6
_VERB_FORMS = ("ed", "ing")


class Lexicon:
    """Never changed once built, so threads can share it."""

    def __init__(self, entries: Iterable[Entry], site_entries: Iterable[Entry] = ()) -> None:
        self.entries: dict[str, Entry] = {}
        self.terms: dict[tuple[str, ...], str] = {}
        self.abbreviations: dict[str, list[Entry]] = {}
        """The senses of each, by its exact spelling."""
        self.ambiguous: dict[tuple[str, ...], str] = {}
        """The ordinary terms that have senses there too, such as "ventricle"."""
        entries, site_entries = list(entries), list(site_entries)
        rules = [entry for entry in entries + site_entries if entry.kind in RULES]
        entries, site_entries = ([e for e in some if e.kind not in RULES] for some in (entries, site_entries))
        for entry in entries:
            self._add(entry)
        for name, vertebrae in levels.INTERSPACES.items():
            self._add(Entry("site", name, levels.in_chinese(name), (), vertebrae, "", False, (), "The spine's levels"))
        for entry in site_entries:
            if entry.kind in CLOSED and entry.name not in self.entries:
                raise entry.fault(f"start the line with the name of a built-in {entry.kind}.")
            self._add(entry)
        for entry in entries + site_entries:
            self._check_relations(entry)
        self._signs: dict[str, list[Entry]] = {}
        for rule in rules:
            self._add_rule(rule)
        self._spellings = {written.lower(): written for written in self.abbreviations if not written.islower()}
        self.ancestors = self._ancestors(site_entries)
        """Nearest first."""
        self._prefixes = {term[:length] for term in self.terms for length in range(1, len(term) + 1)}
        self._definitions = {(e.parents[0], e.home): e.name for e in self.entries.values() if e.defined}

    def term_at(self, words: Sequence[str], start: int) -> tuple[Entry | None, int]:
        """The term that starts here, and its end: the longest, unless a shorter one lets the next reach further.

        So 无关节炎 is 无 and 关节炎, although 无关 is a word.
        """
        ends = self._ends(words, start)
        if not ends:
            return None, start + 1
        end = max(reversed(ends), key=lambda end: max(self._ends(words, end), default=end)) if ends[1:] else ends[0]
        return self.entries[self.terms[tuple(words[start:end])]], end

    def terms_at(self, words: Sequence[str], start: int) -> list[tuple[int, Entry]]:
        """Every term that starts here, with its end, the shortest first."""
        return [(end, self.entries[self.terms[tuple(words[start:end])]]) for end in self._ends(words, start)]

    def are_rivals(self, one: str, other: str, following: str) -> bool:
        """Each of two characters can stand before a third in the name of a site, as 内 and 外 do before 胆."""
        pairs = self._site_pairs
        return one != other and (one, following) in pairs and (other, following) in pairs

    @cached_property
    def _site_pairs(self) -> set[tuple[str, str]]:
        names = (term for term, name in self.terms.items() if is_han(term[0]) and self.entries[name].kind in SITES)
        return {pair for term in names for pair in pairwise(term)}

    @cached_property
    def _vocabulary(self) -> Counter[str]:
        return Counter(word for term in self.terms for word in term)

    def is_rare(self, word: str) -> bool:
        """Few terms have this English word or this Chinese one, so it says nearly as much as such a term."""
        return len(word) > 2 if is_han(word) else self._vocabulary[word] <= _RARE

    @cached_property
    def _by_root(self) -> dict[str, str]:
        """The words that are a term by themselves. A root that two entries share says nothing."""
        words: dict[str, list[str]] = {}
        for term, name in self.terms.items():
            if len(term) == 1 and term[0].isascii() and self.entries[name].kind in CONCEPTS:
                words.setdefault(root(term[0]), []).append(term[0])
        return {bare: some[0] for bare, some in words.items() if len({self.terms[word,] for word in some}) == 1}

    def _other_form(self, word: str) -> str:
        """ "Tearing" is a tear and "acromial" the acromion. But "heading" is no head, nor "basic" a base."""
        form = self._by_root.get(root(word), "") if len(word) > 5 and not word.endswith(_OTHER_WORDS) else ""
        if form and word.endswith(_VERB_FORMS):
            return "" if self.entries[self.terms[form,]].kind in SITES else form
        return form if len(root(word)) > 4 else ""

    def usual_form(self, word: str) -> str:
        """The form in which the lexicon has a word."""
        return word if word in self._vocabulary else self._other_form(word) or word

    def inflected(self, word: str) -> Entry | None:
        """The entry of which a word that is no term is another form."""
        form = self._other_form(word)
        return self.entries[self.terms[form,]] if form else None

    def _ends(self, words: Sequence[str], start: int) -> list[int]:
        ends = []
        for end in range(start + 1, len(words) + 1):
            term = tuple(words[start:end])
            if term not in self._prefixes:
                break
            if term in self.terms:
                ends.append(end)
        return ends

    def spelling(self, word: str) -> str:
        """The abbreviation that a word in lower case would be, if any."""
        return self._spellings.get(word, "")

    def knows(self, text: str) -> bool:
        """Whether a word or phrase, in any case, is a term or an abbreviation."""
        return lemmas(text) in self.terms or text.lower() in self._spellings

    def amounts_to(self, said: Collection[str], sites: Collection[str], beside: Collection[str] = ()) -> list[str]:
        """The entries that a `[definition]` makes of these. The caller adds their broader entries and outer sites.

        Any part of a definition but its first may be among the findings `beside` this one.
        """
        rules = [rule for name in said if name in self._signs for rule in self._signs[name]]
        fitting = (rule for rule in rules if all(part in said or part in beside for part in rule.parents))
        return [rule.name for rule in fitting if not rule.home or rule.home in sites]

    def lineage(self, name: str) -> tuple[str, ...]:
        return (name, *self.ancestors[name])

    def site(self, name: str) -> AnatomicalSite:
        regions = tuple(outer for outer in self.ancestors[name] if not self.ancestors[outer])
        organs = tuple(outer for outer in self.ancestors[name] if outer not in regions)
        return AnatomicalSite(name, organs, regions, self.entries[name].kind == "zone")

    def levels_for(self, sites: Sequence[str], around: Iterable[str]) -> tuple[str, ...]:
        """A disc, a facet or the canal is in the part of the spine that the text was speaking of."""
        if not sites or any(map(self.is_level, sites)) or not any(self.is_a(site, "spine") for site in sites):
            return ()
        return tuple(filter(self.is_level, around))

    def is_level(self, site: str) -> bool:
        """It is a part of the spine's length: a vertebra, the space below one, or the lumbar spine."""
        return site in self._levels

    @cached_property
    def _levels(self) -> set[str]:
        return {name for name in self.entries if any(self.is_a(name, region) for region in SPINE_REGIONS)}

    def is_class(self, site: str) -> bool:
        """It says what sort of structure is meant, and not where: a bone, a wall or a lymph node."""
        return site in self._classes

    def is_organ(self, site: str) -> bool:
        return site not in self._classes

    @cached_property
    def _classes(self) -> set[str]:
        """A site without a region is one too, unless it is a bone with a name of its own, as the clavicle is."""
        general = {name for name, entry in self.entries.items() if entry.kind != "site"} | _CLASSES
        sites = (name for name, entry in self.entries.items() if entry.kind == "site" and entry.parents)
        return general | {
            name for name in sites if general.issuperset(self.ancestors[name]) and not self.is_a(name, "bone")
        }

    def site_of(self, kind: str, name: str) -> str:
        """The site that an entry is, or that it implies."""
        return name if kind in SITES else self.home(name) if kind == "finding" else ""

    def most_exact(self, sites: Iterable[str]) -> tuple[str, ...]:
        distinct = dict.fromkeys(sites)
        if len(distinct) < 2:
            return tuple(distinct)
        outer = {name for site in distinct for name in self.ancestors[site]}
        return tuple(site for site in distinct if site not in outer)

    def is_a(self, name: str, other: str) -> bool:
        return name == other or other in self.ancestors[name]

    def home(self, concept: str) -> str:
        return self._homes[concept]

    @cached_property
    def _homes(self) -> dict[str, str]:
        homes = {name: entry.home for name, entry in self.entries.items()}
        return {name: next(filter(None, map(homes.get, self.lineage(name))), "") for name in homes}

    def base(self, concept: str) -> str:
        """A tissue's finding stays whole: enlarged mediastinal nodes are not an enlarged mediastinum."""
        entry = self.entries[concept]
        return entry.parents[0] if entry.defined and self.entries[entry.home].kind != "tissue" else concept

    def defined(self, concept: str, sites: Iterable[str]) -> list[str]:
        """The findings that a concept amounts to at these sites, the most exact first."""
        places = [place for site in sites for place in self.lineage(site)]
        if "bursa" in places:
            # Fluid in a bursa of the shoulder is no joint effusion.
            places = [place for place in places if place != "joint"]
        return [self._definitions[concept, place] for place in places if (concept, place) in self._definitions]

    def _add(self, entry: Entry) -> None:
        known = self.entries.setdefault(entry.name, entry)
        if known.kind != entry.kind:
            raise entry.fault(f"this name is already a [{known.kind}].")
        if known is not entry:
            self.entries[entry.name] = replace(
                known,
                parents=tuple(dict.fromkeys(known.parents + entry.parents)),
                label_zh=known.label_zh if known.label_zh != known.name else entry.label_zh,
                home=known.home or entry.home,
                usual=known.usual + entry.usual,
                terms=known.terms + entry.terms,
                defined=known.defined or (entry.defined and not known.parents),
            )
        for position, term in enumerate(entry.terms, 1):
            if is_abbreviation(term):
                meaning = self.abbreviations.setdefault(term, [self.entries[entry.name]])[0].name
            else:
                meaning = self.terms.setdefault(lemmas(term), entry.name)
            if meaning != entry.name:
                raise entry.fault(
                    f"term {position} already means `{meaning}`; start the line with that name to add to it."
                )

    def _add_rule(self, rule: Entry) -> None:
        named = (*rule.parents, *rule.usual, *filter(None, [rule.home, rule.name if rule.kind == "definition" else ""]))
        if not rule.parents or not all(name in self.entries or _CATEGORY.fullmatch(name) for name in named):
            raise rule.fault("say what this stands for, by the names of entries.")
        if rule.kind == "definition":
            self._signs.setdefault(rule.parents[0], []).append(rule)
        else:
            for term in rule.terms:
                if (not term.isascii() or term.islower()) and term not in self.abbreviations:
                    # It keeps its own entry, if it has one, as its last sense.
                    words = lemmas(term)
                    self.ambiguous[words] = term
                    self.abbreviations[term] = [self.entries[self.terms.setdefault(words, _PLAIN_WORD)]]
                self.abbreviations.setdefault(term, []).append(rule)

    def _check_relations(self, entry: Entry) -> None:
        allowed = next((group for group in (HEADS, SITES, CONCEPTS) if entry.kind in group), frozenset[str]())
        if entry.kind == "shorthand":
            allowed = KINDS - RULES - {"shorthand"}
            if not self.entries[entry.name].parents:
                raise entry.fault("a shorthand needs the entries that it stands for.")
        places = [name for name in (entry.home, *entry.usual) if name]
        for names, kinds, role in ((entry.parents, allowed, "parent"), (places, SITES, "site")):
            for position, name in enumerate(names, 1):
                if name not in self.entries or self.entries[name].kind not in kinds:
                    raise entry.fault(f"{role} {position} is not the name of an entry of a fitting kind.")

    def _ancestors(self, site_entries: list[Entry]) -> dict[str, tuple[str, ...]]:
        graph = {name: entry.parents for name, entry in self.entries.items()}
        ancestors: dict[str, tuple[str, ...]] = {}
        try:
            for name in TopologicalSorter(graph).static_order():
                further = [ancestor for parent in graph[name] for ancestor in ancestors[parent]]
                ancestors[name] = tuple(dict.fromkeys([*graph[name], *further]))
        except CycleError as error:
            loop = error.args[1]
            blamed = next(e for e in [*site_entries, *self.entries.values()] if e.name in loop and e.parents)
            raise blamed.fault("this entry is among its own ancestors.") from None
        return ancestors
