"""Reads an entry of a findings filter into the condition that a report's statements must meet."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product, starmap
from typing import cast

from encoders.language import tags
from encoders.language.examination import Examination, completed
from encoders.language.exceptions import Exceptions, without_exceptions
from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import MAX_ATTRIBUTES, MAX_PLACES, Mention
from encoders.language.normalisation import findings_of
from encoders.language.query_limits import limits_of, with_severities_listed
from encoders.language.query_parser import affirm_questions, finding_clause, keep_quotes_as_text
from encoders.language.relations import RelationExtractor
from encoders.language.report_parser import marked_sentences
from encoders.language.statements import restrictions
from encoders.language.tokens import CONTENT, JOINERS, MEASURES, Source, Token, has
from encoders.language.wordings import Group, site_groups, word_groups, wordings_of
from encoders.language.words import HAN, fold, is_han
from schemas.errors import BadQuery
from schemas.records.findings import ABNORMALITY, NORMAL, Clause, Finding, Severity, Side, Trend, scale_of
from schemas.records.statements import AllOf, AnyOf, Condition, Pattern, Phrase, Range, Without

MAX_PHRASE = 300
MAX_PARTS = MAX_PLACES
_SHORTEST_PREFIX = 3
_MISPLACED_STAR = re.compile(rf"(?<!\d)\*[^\W\d]|[{HAN}]\*(?!\d)")
"""Not that of T2*WI, or of 3*4 cm."""
_QUALITIES = frozenset({"descriptor", "modifier", "feature", "finding", "severity", "trend", "category"})


def read_phrase(lexicon: Lexicon, text: str) -> Phrase:
    """Nothing is corrected or left out, since a count must be of what was asked."""
    if len(text) > MAX_PHRASE:
        raise BadQuery("filters", "An entry of a findings filter has at most {limit} characters.", limit=MAX_PHRASE)
    if not any(character.isalnum() for character in text):
        raise BadQuery("filters", "An entry of a findings filter has no words. Name a finding, or leave the entry out.")
    source = Source(text, fold(text), is_query=True)
    sentences = list(map(with_severities_listed, marked_sentences(lexicon, source, (0, len(text)))))
    exceptions = Exceptions()
    if sentences:
        sentences[-1], exceptions = without_exceptions(sentences[-1])
    tokens = [token for sentence in sentences for token in sentence]
    affirm_questions(tokens)
    keep_quotes_as_text(tokens, source.folded)
    _check_prefixes(tokens, source.folded)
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
    is_long = sum(token.kind in CONTENT for token in tokens) > MAX_ATTRIBUTES
    if (
        is_long
        or max(
            len(mentions), exceptions.ways, len(exceptions.items), 1 + sum(token.kind in JOINERS for token in tokens)
        )
        > MAX_PARTS
    ):
        raise BadQuery("filters", "An entry of a findings filter lists at most {limit} things.", limit=MAX_PARTS)
    exam = Examination(site_counts=completed(lexicon, Examination(), tokens).site_counts)
    parts = [
        _Part(lexicon, each, tokens, exam, is_further=index > 0)
        for mention in sorted(mentions, key=lambda mention: mention.head.start)
        for index, each in enumerate(_for_each_range(mention, tokens))
    ]
    unknown = [token for token in tokens if token.kind == "word" and any(token in part.mention.said for part in parts)]
    clauses = [clause for part in parts for clause in part.clauses()] + [*exceptions.clauses(lexicon)]
    for token in unknown:
        typed = text[token.start : token.end]
        either = any(part.is_alternative and part.mention.said == [token] for part in parts)
        clauses.append(
            Clause("words", token.start, token.end, typed, typed, token.stance != "absent", or_previous=either)
        )
    return Phrase(
        affirmed=_joined(parts, exceptions, denied=False),
        denied=_joined(parts, Exceptions(), denied=True),
        understood=tuple(sorted(clauses, key=lambda clause: clause.start)),
        as_text=tuple(dict.fromkeys(text[token.start : token.end] for token in unknown)),
    )


def _for_each_range(mention: Mention, tokens: list[Token]) -> list[Mention]:
    """ "A nodule under 5 mm or over 8 mm" asks for either of two nodules."""
    starts = [token.start for token in mention.attributes if token.kind in MEASURES]
    cuts = [
        token.start for token in tokens if token.kind == "or" and starts and min(starts) < token.start < max(starts)
    ]
    limiting = MEASURES | {"bound"}
    kept = (
        [token for token in mention.attributes if token.kind not in limiting or bisect(cuts, token.start) == index]
        for index in range(len(cuts) + 1)
    )
    return [replace(mention, attributes=each) for each in kept if has(each, MEASURES)] if cuts else [mention]


def _check_prefixes(tokens: list[Token], folded: str) -> None:
    if _MISPLACED_STAR.search(folded):
        raise BadQuery("filters", "A * can only end a word in Latin letters, as in hydroneph*.")
    if any(token.text.endswith("*") and len(token.text) <= _SHORTEST_PREFIX for token in tokens):
        raise BadQuery("filters", "Give at least {limit} letters before a *.", limit=_SHORTEST_PREFIX)


def _joined(parts: Sequence["_Part"], exceptions: Exceptions, *, denied: bool) -> Condition:
    """ "Or" binds closer than "and" and "with". To deny "A or B", a report must deny both."""
    wanted = [part for part in parts if not part.is_negative]
    groups: list[list[Condition]] = []
    for part in wanted or parts:
        if not (groups and part.is_alternative):
            groups.append([])
        groups[-1].append(part.condition(denied=denied, as_stated=not wanted))
    excluded = [Without(part.condition(denied=False)) for part in parts if wanted and part.is_negative and not denied]
    if excluded and parts[-1].is_negative:
        excluded[-1] = Without(exceptions.applied(excluded[-1].part))
    else:
        groups[-1] = list(map(exceptions.applied, groups[-1]))
    return _all([*(_all(group) if denied or not wanted else _any(group) for group in groups), *excluded])


def _all(parts: Sequence[Condition]) -> Condition:
    distinct = tuple(dict.fromkeys(parts))
    return AllOf(distinct) if distinct[1:] else distinct[0]


def _any(parts: Sequence[Condition]) -> Condition:
    distinct = tuple(dict.fromkeys(parts))
    return AnyOf(distinct) if distinct[1:] else distinct[0]


class _Part:
    """One finding of a phrase, or one run of its words. At each of its places, one statement must meet it."""

    def __init__(
        self, lexicon: Lexicon, mention: Mention, tokens: list[Token], exam: Examination, *, is_further: bool
    ) -> None:
        self.mention = mention
        self._lexicon = lexicon
        self._findings = list(findings_of(lexicon, mention, "findings", exam))
        self._tokens = [token for token in tokens if token.kind in CONTENT or token.kind == "or"]
        self._has_head = bool(mention.head.text) and mention.head.kind != "word"
        if mention.head.name == "lesion" and any(each.start == mention.head.start for each in mention.attributes):
            # "Echogenic kidneys" names only a look.
            self._has_head = False
        self.is_negative = mention.head.stance == "absent" and not (self._has_head and mention.head.name == ABNORMALITY)
        before = [token for token in tokens if token.end <= min(each.start for each in mention.said or [mention.head])]
        joiners = [token.kind for token in tokens if token.kind in ("or", "and", "with") and token.text != "、"]
        last = next((token.kind for token in reversed(before) if token.kind in ("or", "and", "with", "comma")), "")
        in_list = (last == "comma" or (before and before[-1].text == "、")) and joiners == ["or"]
        # The "or" of "effusion and left or right nodule" is the nodule's own.
        follows_or = mention.phrase.joiner == "or" and not self._alternatives()
        self.is_alternative = is_further or last == "or" or bool(in_list) or follows_or
        self._is_either = any({one.kind, other.kind} <= {*SITES, "side"} for one, other in self._alternatives())
        """Its places are joined by "or"."""
        denied = (token for token in mention.attributes if token.stance == "absent" != mention.head.stance)
        self._excluded = [token for token in denied if token.kind in _QUALITIES]

    def clauses(self) -> Iterator[Clause]:
        mention = self.mention
        said = [token for token in mention.attributes if mention.agrees_with(token)]
        severities, trends = (
            dict.fromkeys(token.name for token in said if token.kind == kind) or [None]
            for kind in ("severity", "trend")
        )
        readings = product(enumerate(self._findings), enumerate(product(severities, trends)))
        for (index, stated), (variant, (severity, trend)) in readings:
            finding = replace(stated, severity=cast("Severity | None", severity), trend=cast("Trend | None", trend))
            if self._has_head or finding.sites or finding.side or mention.attributes:
                hedged = finding.assertion if finding.assertion in ("uncertain", "historical") else None
                yield replace(
                    finding_clause(self._lexicon, mention, finding).stated,
                    certainty="probable" if finding.probable else hedged,
                    or_previous=variant > 0 or (self._is_either if index else self.is_alternative),
                )
        for token in self._excluded:
            entry = self._lexicon.entries.get(token.name)
            labels = (entry.name, entry.label_zh) if entry else (token.name, token.name)
            yield Clause("words", token.start, token.end, *labels, wanted=False)

    def condition(self, *, denied: bool, as_stated: bool = False) -> Condition:
        """`as_stated` is for a phrase that only denies, such as "gallbladder not seen": it asks for that denial."""
        conditions = []
        either = self._is_either
        for finding in self._findings:
            sides: tuple[Side | None, ...] = ("left", "right") if finding.side == "bilateral" else (finding.side,)
            each = [self._at(replace(finding, side=side), denied=denied, as_stated=as_stated) for side in sides]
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
            where: list[Group] = [(tags.site(site),) for site in finding.sites]
            where += [(word,) for word in tags.of_normal(mention.said)]
            return Pattern(((tags.concept(NORMAL),), *where, *side) if where else ((tags.NORMAL_REPORT,),))
        stated = finding.assertion if as_stated or finding.assertion in ("uncertain", "historical") else None
        home = lexicon.home(finding.concept) if self._has_head else ""
        sites = [site for site in finding.sites if site != home or lexicon.entries[finding.concept].defined]
        if denied != as_stated and self._has_head and finding.trend != "resolved":
            return self._denial(finding, sites, side, as_stated=as_stated)
        places = [group for site in sites for group in self._site_groups(site, sites)]
        rest = [*side, *self._qualities(finding), *self._words()]
        limits = limits_of(mention).items()
        ends = [(name, end) for name, both in limits for end, at in zip(("low", "high"), both, strict=True) if at]
        shape = Pattern(
            needs=(),
            forbids=(*(tags.quality(token.name) for token in self._excluded), *starmap(tags.open_ended, ends)),
            ranges=tuple(Range(name, low, high) for name, (low, high) in limits),
            assertion=("present" if as_stated else None) if denied else stated,
        )
        if not self._has_head:
            tissue = any(lexicon.entries[site].kind == "tissue" for site in sites)
            bare = not (
                tissue or self._words() or has(mention.attributes, {"descriptor", "modifier"}) or self.is_negative
            )
            head = [(tags.measured(each.measure),) for each in shape.ranges] + self._words()
            head += [(tags.concept(ABNORMALITY),)] if bare and not (head or finding.categories) else []
            return replace(shape, needs=tuple(dict.fromkeys([*head, *places, *rest])))
        if sites and lexicon.is_a(finding.concept, "cancer") and not lexicon.is_a(finding.concept, "metastasis"):
            # A metastasis in the liver is no liver cancer.
            shape = replace(shape, forbids=(*shape.forbids, tags.concept("metastasis")))
        extra = [group for site in sites if site != home for group in self._site_groups(site, sites)]
        needs = [[(tags.concept(finding.concept),), *extra]]
        if mention.head.name != finding.concept or lexicon.base(finding.concept) != finding.concept:
            needs.append([(tags.concept(lexicon.base(mention.head.name)),), *places])
        needs += [[*wording, *extra] for wording in wordings_of(lexicon, finding.concept, mention.head.text)]
        choices = [each for some in needs for each in self._choices([*some, *rest])]
        return _any([replace(shape, needs=tuple(dict.fromkeys(some))) for some in choices])

    def _choices(self, needs: list[Group]) -> list[list[Group]]:
        """ "Retrocaval or hilar nodes" needs the unknown word or the site, and not both."""
        for pair in self._alternatives():
            word, other = sorted(pair, key=lambda token: token.kind != "word")
            if word.kind == "word" != other.kind:
                own = (set(tags.wanted_words(word.text)), {tags.site(other.name), tags.quality(other.name)})
                return [[needs[0], *(group for group in needs[1:] if left.isdisjoint(group))] for left in own]
        return [needs]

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
        typed = next((token.text for token in self.mention.said if token.name == site and not token.han), site)
        return site_groups(self._lexicon, site, typed, sites)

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
            groups.setdefault(keys[id(token)], []).extend(own)
        for category in mention.categories():
            groups.setdefault(scale_of(category), []).append(tags.quality(category))
        return [tuple(dict.fromkeys(group)) for group in groups.values()] + [(tags.PROBABLE,)] * finding.probable

    def _words(self) -> list[Group]:
        """Without those that the finding's own terms have, as "residual urine" has "urine"."""
        terms = self._lexicon.entries[self.mention.head.name].terms if self._has_head else ()
        implied = {word for term in terms if not is_han(term) for word in tags.wanted_words(term)}
        said = [token for token in self.mention.said if token.kind == "word"]
        said = [
            token for token in said if token.text[-1] == "*" or not implied.issuperset(tags.wanted_words(token.text))
        ]
        groups = {id(token): word_groups(self._lexicon, token.text) for token in said}
        for one, other in self._alternatives():
            if id(one) in groups and id(other) in groups:
                groups[id(other)] = [first + second for first in groups.pop(id(one)) for second in groups[id(other)]]
        return [group for some in groups.values() for group in some]
