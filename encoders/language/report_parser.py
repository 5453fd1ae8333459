"""Extracts a report's findings and terms, section by section."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from encoders.language.disambiguation import CHANGE, disambiguate
from encoders.language.examination import completed, examination_of
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import Mention
from encoders.language.negation import mark_stances
from encoders.language.normalisation import findings_of
from encoders.language.relations import RelationExtractor
from encoders.language.restatements import with_places_of_first_mentions
from encoders.language.split_terms import join_split_terms
from encoders.language.terms import bm25_weights, terms_of
from encoders.language.tokens import CONTENT, Source, Stance, Token, sentences
from encoders.language.words import fold
from schemas.records.findings import ABNORMALITY, NORMAL, Assertion, ExtractedFindings, Finding
from schemas.records.study import Report, SectionName

_TERM_COUNT: dict[SectionName, float] = {"impression": 1.3, "findings": 1.0, "technique": 0.3, "history": 0.25}
_OBSERVES = re.compile(r"\b(?:there (?:is|are|was|were|has|have)|reveal(?:s|ed)|demonstrate[sd]|show(?:s|ed))\b")
_IN_HISTORY: dict[Stance, Stance] = {"uncertain": "question", "present": "historical"}
"""What the referrer suspects is a question; what they state is the patient's past, not this study's finding."""


@dataclass(frozen=True)
class ParsedReport:
    extracted: ExtractedFindings
    mentions: Sequence[Mention]
    """That of each finding."""
    remarks: Sequence[tuple[Finding, Mention]]
    """What the report says in words that name no finding, with the place that it says it of."""


def parse_report(lexicon: Lexicon, report: Report, body_parts: Sequence[str] = ()) -> ParsedReport:
    source = Source(report.text, fold(report.text))
    exam = examination_of(lexicon, report, source, body_parts)
    source = replace(source, exam_sites=exam.sites)
    counts: dict[str, float] = defaultdict(float)
    tokens: list[Token] = []
    mentions: list[tuple[SectionName, Mention]] = []
    remarks: list[tuple[SectionName, Mention]] = []
    scopes: list[tuple[int, int, Assertion]] = []
    for section in report.sections:
        relations = RelationExtractor(lexicon, source)
        for sentence in marked_sentences(lexicon, source, (section.start, section.end)):
            if section.name == "history":
                for token in sentence:
                    token.stance = "question" if token.probable else _IN_HISTORY.get(token.stance, token.stance)
            relations.take(sentence)
            scopes += _scopes(sentence)
            tokens += sentence
            for term in terms_of(sentence):
                counts[term] += _TERM_COUNT[section.name]
        for found, said in ((mentions, relations.mentions), (remarks, relations.remarks)):
            found += [(section.name, each) for each in said if _is_stated(each, section.name, source.folded)]
    exam = completed(lexicon, exam, tokens)
    named, unnamed = (
        [(finding, mention) for name, mention in some for finding in findings_of(lexicon, mention, name, exam)]
        for some in (mentions, remarks)
    )
    named = [(_plain(finding), mention) for finding, mention in named if _says_something(lexicon, finding)]
    extracted = ExtractedFindings(
        findings=with_places_of_first_mentions([finding for finding, _ in named]),
        terms=bm25_weights(counts),
        scopes=tuple(scopes),
        sites=tuple(exam.site_counts),
    )
    return ParsedReport(extracted, [mention for _, mention in named], unnamed)


def _is_stated(mention: Mention, section: SectionName, folded: str) -> bool:
    """Dictation runs on from the technique into the findings, and says so by "there is"."""
    return mention.head.stance != "question" and bool(
        section != "technique" or _OBSERVES.search(folded, *mention.sentence)
    )


def marked_sentences(lexicon: Lexicon, source: Source, span: tuple[int, int]) -> Iterator[list[Token]]:
    for sentence in sentences(lexicon, source, span):
        join_split_terms(lexicon, sentence)
        disambiguate(lexicon, sentence)
        mark_stances(sentence)
        yield sentence


def _scopes(sentence: list[Token]) -> list[tuple[int, int, Assertion]]:
    scopes: list[tuple[int, int, Assertion]] = []
    last = "present"
    for token in sentence:
        if token.kind in CONTENT:
            if token.stance != "present":
                start = scopes.pop()[0] if token.stance == last else token.start
                scopes.append((start, token.end, "uncertain" if token.stance == "question" else token.stance))
            last = token.stance
    return scopes


def _says_something(lexicon: Lexicon, finding: Finding) -> bool:
    if finding.concept == NORMAL:
        return finding.section != "history"
    return bool(finding.sites or finding.within) or CHANGE not in lexicon.entries[finding.concept].parents


def _plain(finding: Finding) -> Finding:
    """ "No abnormality" and "normal" are one statement."""
    if finding.concept == ABNORMALITY and finding.assertion == "absent":
        return replace(finding, concept=NORMAL, assertion="present")
    return finding
