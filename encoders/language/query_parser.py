"""Parses a query into clauses, with the rules that extract a report's findings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from encoders.language.examination import Examination, completed
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import Mention
from encoders.language.normalisation import findings_of
from encoders.language.query_limits import limits_of
from encoders.language.relations import RelationExtractor
from encoders.language.report_parser import marked_sentences
from encoders.language.spelling import Speller
from encoders.language.terms import terms_of, wording_of
from encoders.language.tokens import CONTENT, Source, Token, has
from encoders.language.words import fold, stem
from schemas.errors import BadQuery
from schemas.records.findings import ABNORMALITY, NORMAL, Clause, ExpandedClause, Finding, ParsedQuery

MAX_QUERY = 20_000
MAX_CLAUSES = 40
_MAX_WORDING = 80
_EXCLUDE = ("排除", "除外")
_QUOTED = re.compile(r'"([^"]*\w[^"]*)"')


def read_query(lexicon: Lexicon, speller: Speller, text: str) -> ParsedQuery:
    if len(text) > MAX_QUERY:
        raise BadQuery("text", "The query is longer than {limit:,} characters. Shorten it.", limit=MAX_QUERY)
    if not any(character.isalnum() for character in text):
        raise BadQuery("text", "The query has no words. Describe a finding, or paste a report.")
    folded = fold(text)
    source = Source(text, folded, is_query=True)
    sentences = list(marked_sentences(lexicon, source, (0, len(text))))
    pasted = _is_pasted(sentences, folded)
    quotes = [] if pasted else [match.span(1) for match in _QUOTED.finditer(folded)]
    corrections = {} if pasted else speller.corrections(_QUOTED.sub(" ", folded))
    if corrections or pasted:
        source = Source(text, folded, is_query=not pasted, corrections=corrections)
        sentences = list(marked_sentences(lexicon, source, (0, len(text))))
    tokens = [token for sentence in sentences for token in sentence]
    if not pasted:
        affirm_questions(tokens)
        keep_quotes_as_text(tokens, folded)
    clauses = list(_finding_clauses(lexicon, sentences, source))
    if any(clause.stated.kind == "finding" and clause.stated.wanted for clause in clauses):
        # "Effusion and no other abnormality" cannot ask for a normal report.
        clauses = [clause for clause in clauses if clause.stated.kind != "normal" or clause.sites]
    clauses += [] if pasted else list(_word_clauses(text, tokens, clauses, quotes))
    clauses += [_phrase_clause(text, span, tokens) for span in quotes]
    if len(clauses) > MAX_CLAUSES:
        clauses = sorted(clauses, key=lambda clause: not clause.stated.wanted)[:MAX_CLAUSES]
    clauses = [
        _with_corrections(clause, folded, corrections)
        for clause in sorted(clauses, key=lambda clause: clause.stated.start)
    ]
    terms = [*(term for sentence in sentences for term in terms_of(sentence)), *map(stem, corrections.values())]
    wording = list(dict.fromkeys(words for sentence in sentences for words in wording_of(sentence, folded)))
    sample = wording[:: len(wording) // _MAX_WORDING + 1] + ([] if pasted else _in_english(clauses, tokens))
    return ParsedQuery(
        tuple(clauses),
        tuple(dict.fromkeys(terms)),
        tuple(sample),
        1.0 if pasted else _prose(tokens, clauses, folded),
        pasted,
    )


def _in_english(clauses: list[ExpandedClause], tokens: list[Token]) -> list[str]:
    """Among English reports that fit a Chinese query equally, those that use the very names come first."""
    if not any(token.han for token in tokens):
        return []
    wanted = (clause.stated for clause in clauses if clause.stated.kind == "finding" and clause.stated.wanted)
    names = (name for stated in wanted for name in (stated.concept, *stated.sites, *stated.descriptors) if name)
    return list(dict.fromkeys(stem(word) for name in names for word in fold(name).split()))


def _is_pasted(sentences: list[list[Token]], folded: str) -> bool:
    """Long, or written in whole sentences as a query is not."""
    tokens = [token for sentence in sentences for token in sentence]
    words = sum(token.kind in CONTENT for token in tokens)
    in_sentences = len(sentences) > 1 or folded.rstrip().endswith((".", "。"))
    return words > 16 or len(tokens) > 50 or (in_sentences and words > 8) or (len(sentences) > 2 and words > 5)


def _prose(tokens: list[Token], clauses: list[ExpandedClause], folded: str) -> float:
    findings = sum(bool(clause.base) and clause.stated.wanted for clause in clauses)
    words = sum(clause.stated.kind == "words" for clause in clauses)
    narrates = has(tokens[1:], {"verb", "seen"}) or folded.rstrip().endswith((".", "。"))
    words += sum(token.kind == "modifier" for token in tokens) // 2
    sentence = 0.7 if narrates and sum(token.kind in CONTENT for token in tokens) > 4 else 0.0
    return min(1.0, max(sentence, 0.8 * words / (findings + 1.5) + 0.15 * max(findings - 2, 0)))


def affirm_questions(tokens: list[Token]) -> None:
    """ "Rule out pneumonia" looks for pneumonia. 排除 is the exception: in a query, it excludes."""
    excluding = False
    for token in tokens:
        excluding = token.text in _EXCLUDE or (excluding and token.stance == "question")
        if token.stance == "question":
            token.stance = "absent" if excluding else "present"


def keep_quotes_as_text(tokens: list[Token], folded: str) -> None:
    for quote in _QUOTED.finditer(folded):
        for token in tokens:
            if quote.start() <= token.start < quote.end():
                token.kind, token.name = "word" if token.kind in CONTENT else "filler", ""


def _finding_clauses(lexicon: Lexicon, sentences: list[list[Token]], source: Source) -> Iterator[ExpandedClause]:
    relations, pasted = RelationExtractor(lexicon, source), not source.is_query
    for sentence in sentences:
        relations.take(sentence)
    tokens = (token for sentence in sentences for token in sentence)
    exam = Examination(site_counts=completed(lexicon, Examination(), tokens).site_counts)
    seen = set()
    for mention in relations.mentions:
        if mention.describes or mention.head.stance == "question":
            continue
        for finding in findings_of(lexicon, mention, "findings", exam):
            clause = finding_clause(lexicon, mention, finding)
            meaning = replace(clause.stated, start=0, end=0)
            if meaning not in seen and not (pasted and clause.stated.kind == "normal"):
                seen.add(meaning)
                yield clause


def finding_clause(lexicon: Lexicon, mention: Mention, finding: Finding) -> ExpandedClause:
    if mention.phrase.joiner == "or" and {place.side for place in mention.places} == {"left", "right"}:
        finding = replace(finding, side=None)
    wanted = finding.assertion != "absent" or finding.trend == "resolved"
    normal = finding.concept == NORMAL or (finding.concept == ABNORMALITY and not wanted)
    concept = NORMAL if normal else finding.concept
    home = lexicon.home(concept)
    named = [site for site in finding.sites if site != home]
    said = [token.name for token in mention.attributes if token.name in finding.descriptors]
    qualifiers = [token.name for token in mention.attributes if token.kind == "finding"]
    descriptors, said = (*(finding.descriptors if said else ()), *qualifiers), said + qualifiers
    label_en, label_zh = _labels(lexicon, [finding.side, *named, concept], [finding.trend, finding.severity, *said])
    limits = limits_of(mention)
    size, suv, percent = (limits.get(name, (None, None)) for name in ("size_mm", "suv", "percent"))
    cues = [token for token in mention.phrase.tokens if token.kind in ("negation", "bound") or token.text in _EXCLUDE]
    stated = Clause(
        kind="normal" if normal else "finding",
        start=min([mention.start, *(token.start for token in cues)]),
        end=max([mention.end, *(token.end for token in cues)]),
        label_en=label_en,
        label_zh=label_zh,
        wanted=wanted or normal,
        concept=concept,
        sites=finding.sites,
        side=finding.side,
        trend=finding.trend,
        severity=finding.severity,
        descriptors=descriptors,
        category=finding.category,
        categories=finding.categories,
        min_mm=size[0],
        max_mm=size[1],
        min_suv=suv[0],
        max_suv=suv[1],
        min_percent=percent[0],
        max_percent=percent[1],
    )
    entry = lexicon.entries[concept]
    sites = finding.sites if entry.defined else named
    if not wanted and not mention.places:
        # "Left effusion without pneumothorax" excludes a pneumothorax on either side.
        anywhere = (entry.home,) if entry.home else ()
        stated = replace(stated, side=None, sites=anywhere, label_en=entry.name, label_zh=entry.label_zh)
        sites = [home] if entry.defined else []
    return ExpandedClause(
        stated,
        base=lexicon.base(concept),
        parents=() if entry.defined else tuple(name for name in entry.parents if name in finding.broader),
        sites=tuple(map(lexicon.site, sites)),
        terms=tuple(terms_of(token for token in mention.phrase.tokens if token.kind != "word")),
        alternative=mention.phrase.joiner == "or",
        assertion=finding.assertion,
    )


def _labels(lexicon: Lexicon, what: list[str | None], how: list[str | None]) -> tuple[str, str]:
    name, notes = ([lexicon.entries[key] for key in dict.fromkeys(keys) if key] for keys in (what, how))
    english, chinese = " ".join(entry.name for entry in name), "".join(entry.label_zh for entry in name)
    if notes:
        english += f" ({', '.join(entry.name for entry in notes)})"
        chinese += f"（{'、'.join(entry.label_zh for entry in notes)}）"
    return english, chinese


def _word_clauses(
    text: str, tokens: list[Token], clauses: list[ExpandedClause], quotes: list[tuple[int, int]]
) -> Iterator[ExpandedClause]:
    """Runs of words that no finding accounts for."""
    bound = [(clause.stated.start, clause.stated.end) for clause in clauses]

    def stance_if_free(token: Token) -> str | None:
        taken = quotes if token.kind == "word" else quotes + bound
        free = token.kind in CONTENT and not any(start <= token.start < end for start, end in taken)
        return token.stance if free else None

    for stance, group in groupby(tokens, stance_if_free):
        run = list(group)
        if stance and (terms := tuple(dict.fromkeys(terms_of(run)))):
            label = text[run[0].start : run[-1].end]
            stated = Clause("words", run[0].start, run[-1].end, label, label, stance != "absent")
            yield ExpandedClause(stated, terms=terms)


def _phrase_clause(text: str, span: tuple[int, int], tokens: list[Token]) -> ExpandedClause:
    start, end = span
    inside = [token for token in tokens if start <= token.start < end]
    before = [token for token in tokens if token.end <= start]
    excluded = bool(inside and before) and inside[0].stance == "absent"
    label = text[start:end].strip()
    return ExpandedClause(
        Clause("phrase", start - 1, end + 1, label, label, not excluded), terms=tuple(terms_of(inside))
    )


def _with_corrections(clause: ExpandedClause, folded: str, corrections: Mapping[str, str]) -> ExpandedClause:
    said = folded[clause.stated.start : clause.stated.end]
    made = tuple((typed, meant) for typed, meant in corrections.items() if typed in said)
    return replace(clause, stated=replace(clause.stated, corrections=made)) if made else clause
