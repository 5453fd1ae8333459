"""Turns a parsed report into statements: the tagged form in which the ledger counts cohorts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from encoders.language import scales, tags
from encoders.language.finding_keys import is_abnormal, is_normal
from encoders.language.levels import RANK_NAMES
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import MEASURE_NAMES, STRICTLY, Mention
from encoders.language.report_parser import ParsedReport
from encoders.language.tokens import parts_of
from schemas.records.findings import ABNORMALITY, NORMAL, Finding
from schemas.records.statements import Statement
from schemas.records.study import Report

_CLOSING = re.compile(r"[^\w\n]{0,3}?[.。;；!?]")
_MOST_MERGED = 8
_SMALL_MM, _LARGE_MM = 10, 50
"""A lesion of such a size counts as small or large, unless the report calls it otherwise."""
_OPEN_AT = {"under": "low", "over": "high", "at least": "high"}
_NORMAL_EJECTION = 50
_STENOSES = (("severe", 70), ("moderate", 50))
_LOBES = {"上肺": "upper lobe", "中肺": "middle lobe", "下肺": "lower lobe"}
"""The words for a zone of the lung by which Chinese reports also mean its lobe."""


def statements_of(lexicon: Lexicon, report: Report, parsed: ParsedReport) -> tuple[Statement, ...]:
    findings = parsed.extracted.findings
    named = [
        replace(_statement(lexicon, report, finding, mention, _concepts(finding)), finding=index)
        for index, (finding, mention) in enumerate(zip(findings, parsed.mentions, strict=True))
    ]
    statements = _with_unilateral(findings, _merged(lexicon, findings, named))
    statements += [_statement(lexicon, report, finding, mention, ()) for finding, mention in parsed.remarks]
    if is_normal(parsed.extracted):
        last = next(each for each in reversed(named) if each.section != "history")
        statements.append(Statement(frozenset({tags.NORMAL_REPORT}), "present", last.section, last.start, last.end))
    return tuple(each for each in statements if each.tags)


def _with_unilateral(findings: tuple[Finding, ...], statements: list[Statement]) -> list[Statement]:
    """A finding is unilateral if the whole report has it on one side only."""
    sides: dict[str, set[str]] = defaultdict(set)
    for finding in findings:
        if finding.side and finding.assertion in ("present", "uncertain"):
            sides[finding.base or finding.concept].add(finding.side)
    return [
        replace(each, tags=each.tags | {tags.quality("unilateral")})
        if finding.side in ("left", "right") and sides[finding.base or finding.concept] == {finding.side}
        else each
        for finding, each in zip(findings, statements, strict=True)
    ]


def _concepts(finding: Finding) -> tuple[str, ...]:
    """A denial does not cover broader concepts: "no adenoma" allows a tumour."""
    own = (finding.concept, finding.base or finding.concept)
    if finding.assertion == "absent":
        return own
    return (*own, *finding.broader, *([ABNORMALITY] if is_abnormal(finding) else []))


def _statement(
    lexicon: Lexicon, report: Report, finding: Finding, mention: Mention, concepts: tuple[str, ...]
) -> Statement:
    sites = {*finding.sites, *finding.within}
    sites.update(lobe for token in mention.said if (lobe := _LOBES.get(token.text)) and token.name in sites)
    measures = _measures(finding, mention)
    found = {*map(tags.concept, concepts), *map(tags.site, sites)}
    denied = finding.assertion == "absent"
    both = finding.side == "bilateral" or (denied and not finding.side)
    found.update(map(tags.quality, ("left", "right") if both else filter(None, [finding.side])))
    if finding.concept == NORMAL:
        found.update(tags.of_normal(mention.said))
    else:
        found.update(map(tags.quality, _qualities(lexicon, finding, mention)))
        found.update(tags.position(token.name) for token in mention.said if token.kind == "modifier")
        found.update(tags.words(mention.said), map(tags.measured, measures))
        found.update([tags.WHOLE_ORGAN] if sites and tags.IMPLIED_PARTS.isdisjoint(finding.sites) else [])
        found.update([tags.PROBABLE] if finding.probable else [])
    if denied:
        found.update(map(tags.whole_site, finding.sites if len(finding.sites) == 1 else ()))
        found.add(tags.only(restrictions(finding, mention)))
    elif measures:
        ends = set(_open_ends(mention))
        found.update(ends, _graded(finding, sites, measures["percent"], ends) if "percent" in measures else ())
    closing = _CLOSING.match(report.text, mention.sentence[1])
    return Statement(
        tags=frozenset(found),
        assertion=finding.assertion,
        section=finding.section,
        start=mention.sentence[0],
        end=closing.end() if closing else mention.sentence[1],
        probable=finding.probable,
        measures=measures,
    )


def _open_ends(mention: Mention) -> Iterator[str]:
    for bound, measure in pairwise(mention.attributes):
        if bound.kind == "bound" and bound.name in _OPEN_AT and measure.kind in MEASURE_NAMES:
            yield tags.open_ended(MEASURE_NAMES[measure.kind], _OPEN_AT[bound.name])


def _graded(finding: Finding, sites: set[str], percent: float, ends: set[str]) -> Iterator[str]:
    """What a percentage says by itself, of an ejection fraction or of an artery's stenosis."""
    may_be_less, may_be_more = (tags.open_ended("percent", end) in ends for end in ("low", "high"))
    if "systolic function" in sites and percent < _NORMAL_EJECTION and not (finding.trend or may_be_more):
        yield from (tags.concept("systolic dysfunction"), tags.concept("dysfunction"), tags.site("heart"))
    is_arterial = not sites.isdisjoint(("artery", "coronary artery"))
    if is_arterial and (finding.concept == "lesion" or "narrowing" in (finding.concept, *finding.broader)):
        yield tags.concept("narrowing")
        if not (finding.severity or may_be_less or (may_be_more and percent < _STENOSES[0][1])):
            yield from [tags.quality(name) for name, least in _STENOSES if percent >= least][:1]


def restrictions(finding: Finding, mention: Mention) -> set[str]:
    """What narrows a denial. Without any, it denies every finding of its kind."""
    kinds = ("descriptor", "modifier", "severity", *(["feature"] if mention.head.kind != "feature" else []))
    said = {token.name for token in mention.attributes if token.kind in kinds and token.stance == mention.head.stance}
    said.update(["new"] if finding.trend == "new" else [], ["size"] if finding.size_mm else [], finding.categories)
    return set() if finding.trend == "resolved" else said - tags.UNRESTRICTING


def _qualities(lexicon: Lexicon, finding: Finding, mention: Mention) -> Iterator[str]:
    if finding.size_mm and not finding.severity and "lesion" in (finding.concept, *finding.broader):
        yield from ["mild"] if finding.size_mm < _SMALL_MM else ["severe"] if finding.size_mm >= _LARGE_MM else []
    yield from ["subcentimeter"] if finding.size_mm and finding.size_mm < _SMALL_MM else []
    counted = {token.name for token in mention.attributes if token.name in RANK_NAMES}
    yield from ["multiple"] if len(counted) > 1 or sum(bool(place.sites) for place in mention.places) > 2 else []
    yield from filter(None, (finding.trend, *finding.descriptors))
    yield from (name for category in finding.categories for name in scales.lineage(category))
    yield from (name for other in finding.associated for name in lexicon.lineage(other) if name != ABNORMALITY)
    for token in mention.described_by():
        if token.kind in ("severity", "descriptor", "modifier", "feature"):
            yield from lexicon.lineage(token.name)
    for token in mention.said:
        # An "acute subdural haematoma" that is one term is acute, and the medial meniscus is medial.
        if token.kind in ("finding", "site") and token.end - token.start > 2:
            inner = parts_of(lexicon, token.text)
            if not any(part.kind in ("negation", "not") for part in inner):
                yield from (part.name for part in inner if part.kind in ("descriptor", "modifier") and part.text[1:])


def _measures(finding: Finding, mention: Mention) -> dict[str, float]:
    """A diagnosis has the measures of what it explains: "a 2 cm lesion, consistent with a cyst"."""
    measures = {"size_mm": finding.size_mm, "suv": finding.suv, "percent": finding.percent}
    measures["size_mm"] = finding.size_mm and round(finding.size_mm + _beyond_size(mention), 3)
    explained = mention.explains.measures() if mention.explains else {}
    return explained | {name: value for name, value in measures.items() if value is not None}


def _beyond_size(mention: Mention) -> float:
    """A nodule of "less than 6 mm" is not one of 6 mm or more."""
    for before, token in zip([None, *mention.attributes], mention.attributes, strict=False):
        if token.kind == "size":
            is_bound = before and before.kind == "bound" and before.stance == mention.head.stance
            return STRICTLY.get(before.name, 0.0) if before and is_bound else 0.0
    return 0.0


def _merged(lexicon: Lexicon, findings: tuple[Finding, ...], statements: list[Statement]) -> list[Statement]:
    """A compression fracture of T12 and an old fracture of T12 are one. Two nodules in one lobe may be two."""
    at_place: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for index, finding in enumerate(findings):
        kinds = (finding.concept, *finding.broader)
        countable = "lesion" in kinds or "multiple" in finding.descriptors or finding.concept in (NORMAL, ABNORMALITY)
        exact = any(lexicon.is_organ(site) and lexicon.ancestors[site] for site in finding.sites)
        if finding.assertion == "present" and exact and not countable:
            at_place[frozenset(finding.sites), finding.side].append(index)
    merged = list(statements)
    for indices in at_place.values():
        for index in indices[:_MOST_MERGED]:
            kinds = (findings[index].concept, *findings[index].broader)
            same = [statements[other] for other in indices[:_MOST_MERGED] if findings[other].concept in kinds]
            shared = {tag for each in same for tag in each.tags if tag.startswith("q:")}
            merged[index] = replace(statements[index], tags=statements[index].tags | shared)
    return merged
