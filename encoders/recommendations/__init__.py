"""Reads a report's recommendations of further imaging, in Chinese and English."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from encoders.recommendations import wording
from encoders.recommendations.requests import Request, is_a_title, requests
from encoders.sentences import Sentence, sentences
from schemas.records.findings import NORMAL, Finding
from schemas.records.study import Report


@dataclass(frozen=True)
class Asked:
    sentence: Sentence
    request: Request
    finding: Finding | None
    """What it is for, where the report leaves no doubt."""
    is_alternative: bool
    """To the one before it, as in "Alternatively, MRI"."""


def _body(report: Report) -> list[Sentence]:
    """A history that ends the report has run on into findings that lack a heading."""
    last = report.sections[-1] if report.sections and report.sections[-1].name == "history" else None
    found = sentences(report)
    run_on = [sentence for sentence in found if last and sentence.start >= last.start][1:]
    return [sentence for sentence in found if sentence.section in ("findings", "impression")] + run_on


def _by_sentence(all_sentences: Sequence[Sentence], findings: Sequence[Finding]) -> dict[int, list[Finding]]:
    starts, found = [sentence.start for sentence in all_sentences], defaultdict(list)
    for finding in sorted(findings, key=lambda finding: (finding.assertion != "present", finding.start)):
        if finding.assertion in ("present", "uncertain") and finding.concept != NORMAL:
            found[bisect_right(starts, finding.start) - 1].append(finding)
    return found


def _reason(
    index: int, all_sentences: Sequence[Sentence], findings: dict[int, list[Finding]], earlier: list[Finding]
) -> Finding | None:
    """The sentence's own finding, or the last one of its paragraph, or the only one of its section."""
    sentence, own = all_sentences[index], findings.get(index, [])
    cue = wording.ASKS_FOR_NEXT.search(sentence.text) or wording.PURPOSE.search(sentence.text)
    # In "CT is advised to exclude a mass", the mass is not what was seen.
    if own and (
        (cue and own[0].start - sentence.start < cue.start()) or (own[0].sites and own[0].assertion == "present")
    ):
        return own[0]
    for at in range(index, max(index - 3, 0), -1):
        if all_sentences[at].begins_line:
            break
        if at - 1 in findings:
            return findings[at - 1][0]
    return earlier[0] if len(earlier) == 1 else next(iter(own), None)


def read_recommendations(report: Report, findings: Sequence[Finding]) -> Iterator[Asked]:
    """In the report's order. One that the impression repeats comes twice."""
    all_sentences = _body(report)
    by_sentence, under_heading = _by_sentence(all_sentences, findings), False
    last_asked: int | None = None
    earlier: dict[str, list[Finding]] = defaultdict(list)
    for index, sentence in enumerate(all_sentences):
        if index == 0 and all_sentences[1:] and is_a_title(sentence.text):
            continue
        has_heading = bool(wording.HEADING.match(sentence.text))
        is_alternative = bool(wording.ALTERNATIVELY.match(sentence.text)) and last_asked == index - 1
        for request in requests(sentence.text, under_heading or has_heading):
            reason = _reason(index, all_sentences, by_sentence, earlier[sentence.section])
            yield Asked(sentence, request, reason, is_alternative)
            last_asked, is_alternative = index, False
        earlier[sentence.section] += by_sentence.get(index, [])[:1]
        under_heading = has_heading and sentence.text.endswith(":")
