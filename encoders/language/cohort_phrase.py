"""Reads an entry of a findings filter into the condition that a report's statements must meet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from encoders.language import scales, tags
from encoders.language.examination import Examination, completed
from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import Mention
from encoders.language.normalisation import findings_of
from encoders.language.query_limits import limits_of
from encoders.language.query_parser import affirm_questions, finding_clause, keep_quotes_as_text
from encoders.language.relations import RelationExtractor
from encoders.language.report_parser import marked_sentences
from encoders.language.statements import restrictions
from encoders.language.tokens import CONTENT, Source, Token, has, parts_of
from encoders.language.words import fold, is_han, root
from schemas.errors import BadQuery
from schemas.records.findings import ABNORMALITY, NORMAL, Clause, Finding
from schemas.records.statements import AllOf, AnyOf, Condition, Pattern, Phrase, Range, Without

MAX_PHRASE = 300
MAX_PARTS = 12
_MOST_WORDINGS = 8
_SHORTEST_PREFIX = 3
_QUALITIES = frozenset({"descriptor", "modifier", "feature", "finding", "severity", "trend", "category"})
_VAGUE = frozenset({ABNORMALITY, "lesion"})

Group = tuple[str, ...]


def read_phrase(lexicon: Lexicon, text: str) -> Phrase:
    """Nothing is corrected or left out, since a count must be of what was asked."""
    if len(text) > MAX_PHRASE:
        raise BadQuery("filters", "An entry of a findings filter has at most {limit} characters.", limit=MAX_PHRASE)
    if not any(character.isalnum() for character in text):
        raise BadQuery("filters", "An entry of a findings filter has no words. Name a finding, or leave the entry out.")
    source = Source(text, fold(text), is_query=True)
    sentences = list(marked_sentences(lexicon, source, (0, len(text))))
    tokens = [token for sentence in sentences for token in sentence]
    affirm_questions(tokens)
    keep_quotes_as_text(tokens, source.folded)
    _check_prefixes(tokens)
    relations = RelationExtractor(lexicon, source)
    for sentence in sentences:
        relations.take(sentence)
    mentions = [
        mention for mention in relations.mentions if not (mention.describes or mention.restates)
    ] + relations.remarks
    if not mentions:
        words = [f for token in tokens for f in tags.wanted_words(token.text)] or tags.wanted_words(source.folded)
        pattern = Pattern(tuple((word,) for word in words) or ((f"w:{len(text)}",),))
        return Phrase(pattern, pattern, (Clause("words", 0, len(text), text, text),), (text,))
    if len(mentions) > MAX_PARTS:
        raise BadQuery("filters", "An entry of a findings filter names at most {limit} findings.", limit=MAX_PARTS)
    exam = Examination(site_counts=completed(lexicon, Examination(), tokens).site_counts)
    parts = [_Part(lexicon, each, tokens, exam) for each in sorted(mentions, key=lambda mention: mention.head.start)]
    unknown = [token for token in tokens if token.kind == "word" and any(token in part.mention.said for part in parts)]
    clauses = [clause for part in parts for clause in part.clauses()]
    for token in unknown:
        typed = text[token.start : token.end]
        clauses.append(Clause("words", token.start, token.end, typed, typed, token.stance != "absent"))
    return Phrase(
        affirmed=_joined(parts, denied=False),
        denied=_joined(parts, denied=True),
        understood=tuple(sorted(clauses, key=lambda clause: clause.start)),
        as_text=tuple(dict.fromkeys(text[token.start : token.end] for token in unknown)),
    )


def _check_prefixes(tokens: list[Token]) -> None:
    if any(token.text.endswith("*") and len(token.text) <= _SHORTEST_PREFIX for token in tokens):
        raise BadQuery("filters", "Give at least {limit} letters before a *.", limit=_SHORTEST_PREFIX)


def _joined(parts: Sequence["_Part"], *, denied: bool) -> Condition:
    """ "Or" binds closer than "and" and "with". To deny "A or B", a report must deny both."""
    wanted = [part for part in parts if not part.is_negative]
    groups: list[list[Condition]] = []
    for part in wanted or parts:
        if not (groups and part.is_alternative):
            groups.append([])
        groups[-1].append(part.condition(denied=denied, as_stated=not wanted))
    excluded = [Without(part.condition(denied=False)) for part in parts if wanted and part.is_negative and not denied]
    return _all([*(_all(group) if denied or not wanted else _any(group) for group in groups), *excluded])


def _all(parts: Sequence[Condition]) -> Condition:
    distinct = tuple(dict.fromkeys(parts))
    return AllOf(distinct) if distinct[1:] else distinct[0]


def _any(parts: Sequence[Condition]) -> Condition:
    distinct = tuple(dict.fromkeys(parts))
    return AnyOf(distinct) if distinct[1:] else distinct[0]


class _Part:
    """One finding of a phrase, or one run of its words. At each of its places, one statement must meet it."""

    def __init__(self, lexicon: Lexicon, mention: Mention, tokens: list[Token], exam: Examination) -> None:
        self.mention = mention
        self._lexicon = lexicon
        self._findings = list(findings_of(lexicon, mention, "findings", exam))
        self._tokens = [token for token in tokens if token.kind in CONTENT or token.kind == "or"]
        self._has_head = bool(mention.head.text) and mention.head.kind != "word"
        self.is_negative = mention.head.stance == "absent" and not (self._has_head and mention.head.name == ABNORMALITY)
        before = [token for token in tokens if token.end <= min(each.start for each in mention.said or [mention.head])]
        joiners = [token.kind for token in tokens if token.kind in ("or", "and", "with") and token.text != "、"]
        last = next((token.kind for token in reversed(before) if token.kind in ("or", "and", "with", "comma")), "")
        in_list = (last == "comma" or (before and before[-1].text == "、")) and joiners == ["or"]
        self.is_alternative = last == "or" or bool(in_list) or mention.phrase.joiner == "or"

    def clauses(self) -> Iterator[Clause]:
        for finding in self._findings:
            if self._has_head or finding.sites or finding.side or self.mention.attributes:
                yield finding_clause(self._lexicon, self.mention, finding).stated

    def condition(self, *, denied: bool, as_stated: bool = False) -> Condition:
        """`as_stated` is for a phrase that only denies, such as "gallbladder not seen": it asks for that denial."""
        conditions = []
        either = any({one.kind, other.kind} <= {*SITES, "side"} for one, other in self._alternatives())
        for finding in self._findings:
            sides = ("left", "right") if finding.side == "bilateral" else (finding.side,)
            each = [self._at(replace(finding, side=side), denied=denied, as_stated=as_stated) for side in sides]  # type: ignore[arg-type]
            conditions.append(_any(each) if either and not denied else _all(each))
        return _any(conditions) if either and not denied else _all(conditions)

    def _alternatives(self) -> list[tuple[Token, Token]]:
        """The words on both sides of an "or" within this part."""
        triples = zip(self._tokens, self._tokens[1:], self._tokens[2:], strict=False)
        own = [*self.mention.said, *self.mention.attributes]
        return [(one, other) for one, word, other in triples if word.kind == "or" and one in own and other in own]

    def _at(self, finding: Finding, *, denied: bool, as_stated: bool) -> Condition:
        lexicon, mention = self._lexicon, self.mention
        side: list[Group] = [(tags.quality(finding.side),)] if finding.side else []
        if self._has_head and (finding.concept, finding.assertion) in ((NORMAL, "present"), (ABNORMALITY, "absent")):
            where = [(tags.site(site),) for site in finding.sites]
            return Pattern(((tags.concept(NORMAL),), *where, *side) if where else ((tags.NORMAL_REPORT,),))
        stated = finding.assertion if as_stated or finding.assertion in ("uncertain", "historical") else None
        home = lexicon.home(finding.concept) if self._has_head else ""
        sites = [site for site in finding.sites if site != home or lexicon.entries[finding.concept].defined]
        if denied != as_stated and self._has_head and finding.trend != "resolved":
            return self._denial(finding, sites, side, as_stated=as_stated)
        places = [group for site in sites for group in self._site_groups(site, sites)]
        rest = [*side, *self._qualities(finding), *self._words()]
        forbids = [token for token in mention.attributes if token.stance == "absent" != mention.head.stance]
        limits = limits_of(mention).items()
        shape = Pattern(
            needs=(),
            forbids=tuple(tags.quality(token.name) for token in forbids if token.kind in _QUALITIES),
            ranges=tuple(Range(name, low, high) for name, (low, high) in limits),
            assertion=("present" if as_stated else None) if denied else stated,
        )
        if not self._has_head:
            tissue = any(lexicon.entries[site].kind == "tissue" for site in sites)
            bare = not (tissue or self._words() or has(mention.attributes, {"descriptor"}) or self.is_negative)
            head = [(tags.measured(each.measure),) for each in shape.ranges] + self._words()
            head += [(tags.concept(ABNORMALITY),)] if bare and not (head or finding.categories) else []
            return replace(shape, needs=tuple(dict.fromkeys([*head, *places, *rest])))
        extra = [group for site in sites if site != home for group in self._site_groups(site, sites)]
        needs = [[(tags.concept(finding.concept),), *extra]]
        if mention.head.name != finding.concept or lexicon.base(finding.concept) != finding.concept:
            needs.append([(tags.concept(lexicon.base(mention.head.name)),), *places])
        needs += [[*wording, *extra] for wording in _wordings(lexicon, finding.concept, mention.head.text)]
        return _any([replace(shape, needs=tuple(dict.fromkeys([*some, *rest]))) for some in needs])

    def _denial(self, finding: Finding, sites: list[str], side: list[Group], *, as_stated: bool) -> Condition:
        """A denial that is limited to no more than the phrase says: "no tear" denies a full-thickness tear too."""
        lexicon = self._lexicon
        limits = sorted(restrictions(finding, self.mention) - {"size"})[:4]
        subsets = (some for count in range(len(limits) + 1) for some in combinations(limits, count))
        places = [(tags.site(site), *map(tags.whole_site, lexicon.ancestors[site])) for site in sites]
        head = tuple(map(tags.concept, dict.fromkeys((finding.concept, lexicon.base(finding.concept)))))
        needs = (head, *places, *side, tuple(map(tags.only, subsets)))
        return Pattern(needs, assertion="absent" if as_stated else None)

    def _site_groups(self, site: str, sites: Sequence[str]) -> list[Group]:
        """The site, or else all the words of its name: "the neck of the left femur" is a femoral neck."""
        lexicon, own = self._lexicon, tags.site(site)
        organs = [other for other in sites if lexicon.is_organ(other) and lexicon.ancestors[other]]
        if site in tags.IMPLIED_PARTS and organs:
            return [(own, tags.WHOLE_ORGAN)]
        typed = next((token.text for token in self.mention.said if token.name == site and not token.han), site)
        parts = [part for part in parts_of(lexicon, typed if " " in typed else site) if part.kind in CONTENT]
        outer = [
            tags.site(name) for name in lexicon.ancestors[site] if lexicon.is_organ(name) and lexicon.ancestors[name]
        ]
        if len(parts) < 2 or has(parts, {"severity", "side", "trend", "normal"}) or lexicon.is_level(site):
            return [(own,)]
        if not outer or any(part.name == site for part in parts):
            return [(own,)]
        words = [
            (own, tags.position(part.name))
            if part.kind == "modifier"
            else (own, *_groups(part)[0], *tags.wanted_words(part.text)[:1])
            for part in parts
        ]
        return [(own, *outer), *(tuple(dict.fromkeys(group)) for group in words)]

    def _qualities(self, finding: Finding) -> list[Group]:
        """Severities, and the categories of one scale, are alternatives however they are joined."""
        mention = self.mention
        said = [token for token in mention.attributes if token.kind in _QUALITIES - {"category"}]
        said = [token for token in said if (token.stance == "absent") == (mention.head.stance == "absent")]
        groups: dict[str, list[str]] = {}
        keys = {id(token): token.kind if token.kind in ("severity", "trend") else token.name for token in said}
        for one, other in self._alternatives():
            if id(one) in keys and id(other) in keys:
                keys[id(other)] = keys[id(one)]
        for token in said:
            own = [tags.quality(token.name), *([tags.concept(token.name)] if token.kind in HEADS else [])]
            words = tags.wanted_words(token.text)
            groups.setdefault(keys[id(token)], []).extend(own + (words if len(words) == 1 and not token.han else []))
        for category in mention.categories():
            groups.setdefault(scales.scale_of(category), []).append(tags.quality(category))
        return [tuple(dict.fromkeys(group)) for group in groups.values()] + [(tags.PROBABLE,)] * finding.probable

    def _words(self) -> list[Group]:
        """Without those that the finding's own terms have, as "residual urine" has "urine"."""
        terms = self._lexicon.entries[self.mention.head.name].terms if self._has_head else ()
        implied = {word for term in terms if not is_han(term) for word in tags.wanted_words(term)}
        said = [token for token in self.mention.said if token.kind == "word"]
        said = [
            token for token in said if token.text[-1] == "*" or not implied.issuperset(tags.wanted_words(token.text))
        ]
        groups = {id(token): _word_groups(self._lexicon, token.text) for token in said}
        for one, other in self._alternatives():
            if id(one) in groups and id(other) in groups:
                groups[id(other)] = [first + second for first in groups.pop(id(one)) for second in groups[id(other)]]
        return [group for some in groups.values() for group in some]


def _word_groups(lexicon: Lexicon, text: str) -> list[Group]:
    """A prefix also stands for the entries that have such a term, so that it finds them in either language."""
    if not text.endswith("*"):
        return [(word,) for word in tags.wanted_words(text)]
    prefix = text[:-1]
    terms = {term[0]: name for term, name in lexicon.terms.items() if len(term) == 1 and term[0].startswith(prefix)}
    entries = [lexicon.entries[name] for name in dict.fromkeys(terms.values())]
    named = [
        (tags.concept if entry.kind in HEADS else tags.site)(entry.name)
        for entry in entries
        if entry.kind in HEADS | SITES
    ]
    roots = {root(word) for word in (prefix, *terms) if not root(word).startswith(prefix)}
    return [(f"w:{text}", *(f"w:{bare}" for bare in sorted(roots)), *named[:MAX_PHRASE])]


def _groups(part: Token) -> list[Group]:
    if part.kind == "word":
        return [(word,) for word in tags.wanted_words(part.text)]
    return [((tags.site if part.kind in SITES else tags.quality)(part.name),)]


def _wordings(lexicon: Lexicon, concept: str, typed: str) -> list[list[Group]]:
    """A finding's terms, each as its parts, which a report may give in any order: "the foramen is narrowed".

    The parts must mean the whole. Multiple sclerosis is no kind of sclerosis, so sclerotic lesions do not count.
    """
    # "Non-Hodgkin lymphoma" has every part of "Hodgkin lymphoma".
    if any(lexicon.knows(f"non-{term}") for term in lexicon.entries[concept].terms):
        return []
    wordings: dict[frozenset[Group], list[Group]] = {}
    kinds, home = set(lexicon.ancestors[concept]), lexicon.home(concept)
    for term in (typed, *lexicon.entries[concept].terms):
        cut = parts_of(lexicon, term)
        parts = [part for part in cut if part.kind in CONTENT]
        heads = [part for part in parts if part.kind in HEADS]
        head = next((part for part in reversed(heads) if part.name in kinds - _VAGUE or part.name == concept), None)
        if len(parts) < 2 or has(cut, {"negation", "not", "normal", "doubt"}) or (head and head.name == concept):
            continue
        # The letter of "type A" is read as an article, and the other parts fit any type.
        if any(part.text == "a" for part in cut):
            continue
        if any(part.kind == "word" and is_han(part.text) and len(part.text) == 1 for part in parts):
            continue
        placed = not home or any(part.kind in SITES and lexicon.is_a(part.name, home) for part in parts)
        if has(parts, {"word"}) if not heads else head and (placed or has(parts, {"word"})):
            rest = sorted((part for part in parts if part is not head), key=lambda part: part.kind != "word")
            groups: list[Group] = [(tags.concept(head.name),)] if head else []
            groups += [group for part in rest for group in _groups(part)]
            wordings.setdefault(frozenset(groups), groups)
    shortest = [groups for key, groups in wordings.items() if not any(other < key for other in wordings)]
    return shortest[:_MOST_WORDINGS]
