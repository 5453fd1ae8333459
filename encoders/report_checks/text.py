"""A report as the checks look at it, and when two of its findings may be one."""

import re
from bisect import bisect_right

from encoders.sentences import Sentence, folded, sentences
from schemas.records.findings import ABNORMALITY, NORMAL, Finding
from schemas.records.report_flags import Quote
from schemas.records.study import Report

MOST_COMPARED = 300
"""Findings of a section that are compared in pairs. No real report has as many, and cost grows with the square."""

_CLAUSE_END = re.compile(r"[,;]| with (?=an? |new|acute)")
_NOT_AN_ORGAN = frozenset({"head", "chest", "abdomen", "pelvis", "bone", "joint", "artery", "vein", "soft tissue"})


class ReportText:
    def __init__(self, report: Report) -> None:
        self.report, self.folded, self.sentences = report, folded(report.text), sentences(report)
        self._starts = [sentence.start for sentence in self.sentences]

    def of_section(self, name: str) -> list[Sentence]:
        return [sentence for sentence in self.sentences if sentence.section == name]

    def quote(self, start: int, end: int) -> Quote:
        """These words in their sentence."""
        around = self.sentences[max(bisect_right(self._starts, start) - 1, 0)] if self.sentences else None
        return Quote(min(around.start, start), max(around.end, end), (start, end)) if around else Quote(start, end)

    def clause(self, finding: Finding) -> str:
        around = self.quote(finding.start, finding.end)
        before, rest = self.folded[around.start : finding.start], self.folded[finding.start : around.end]
        return _CLAUSE_END.split(before)[-1] + _CLAUSE_END.split(rest)[0]


def is_affirmed(finding: Finding) -> bool:
    return finding.assertion != "absent" and finding.concept != NORMAL


def _kinds(finding: Finding) -> set[str]:
    return {finding.concept, finding.base or finding.concept}


def share_a_place(one: Finding, other: Finding) -> bool:
    around = ({*one.sites, *one.within} & {*other.sites, *other.within}) - _NOT_AN_ORGAN
    return bool(around or {*one.sites} & {*other.sites, *other.within} or {*other.sites} & {*one.within})


def are_alike(one: Finding, other: Finding) -> bool:
    """One is the other or a kind of it, and they are not in different places."""
    shared = (_kinds(one) & {*_kinds(other), *other.broader}) | (_kinds(other) & {*one.broader})
    return bool(shared - {ABNORMALITY}) and (not (one.sites and other.sites) or share_a_place(one, other))
