"""A report's recommendations, each once, with the body part that it is for. Pure functions."""

import re
from collections.abc import Sequence
from dataclasses import replace

from encoders.recommendations import Asked, read_recommendations, wording
from ingest.dicom import codes
from ingest.worklists.examinations import PAIRED, part_of, side_in
from schemas.records.findings import Finding
from schemas.records.follow_up import Examination, Recommendation
from schemas.records.study import Report

_IMPLIED = {"mammo|tomosynthesis|钼靶": "BREAST", "ldct|v/q": "CHEST", r"\becho|心超": "HEART", "hida": "ABDOMEN"}


def _placed(asked: Asked, exam: Examination) -> Recommendation:
    """The part that it names, or else its finding's, or else the study's."""
    sentence, request, finding = asked.sentence, asked.request, asked.finding
    named = codes.body_parts(request.exam) or [
        part for words, part in _IMPLIED.items() if re.search(words, request.exam)
    ]
    of_finding = part_of(finding) if finding else None
    parts = ("BREAST",) if request.modalities == ("MG",) else tuple(named or filter(None, [of_finding]))
    parts = parts or exam.body_parts[:1]
    side = side_in(request.exam) or (finding.side if finding and finding.side != "bilateral" else None) or exam.side
    modalities = request.modalities
    if not modalities and wording.THE_SAME.search(request.exam):
        modalities = exam.modalities[:1]
    elif not modalities and wording.ENHANCED.search(request.exam):
        modalities = ("MR",) if "MR" in exam.modalities else ("CT", "MR")
    return Recommendation(
        sentence.start,
        sentence.end,
        modalities,
        request.interval.most if request.interval else None,
        request.interval.least if request.interval else 0,
        request.conditional,
        parts,
        side if PAIRED.intersection(parts) else None,
        (finding.start, finding.end) if finding else None,
        finding.concept if finding else None,
    )


def _agree(one: object, other: object) -> bool:
    return not one or not other or one == other


def _is_repeat(one: Recommendation, other: Recommendation) -> bool:
    """They differ only in what one leaves out. Parts that no finding bears out are the study's, and prove nothing."""
    same_place = not (one.concept and other.concept) or _agree(one.body_parts[:1], other.body_parts[:1])
    if one.modalities and other.modalities:
        same_exam = bool({*one.modalities} & {*other.modalities}) and _agree(one.body_parts[:1], other.body_parts[:1])
    else:
        # In 建议随访，必要时MRI, the follow-up is wanted whether or not the MRI is.
        vague, exact = (other, one) if one.modalities else (one, other)
        same_exam = same_place and (vague.months in (None, exact.months) or not exact.modalities)
        same_exam = same_exam and (vague.conditional or not exact.conditional or not exact.modalities)
    return same_exam and _agree(one.months, other.months) and _agree(one.side, other.side)


def _joined(one: Recommendation, later: Recommendation) -> Recommendation:
    fuller, other = sorted((later, one), key=lambda each: (not each.modalities, each.months is None))
    timed, reasoned = (other if fuller.months is None else fuller), (fuller if fuller.finding else other)
    return replace(
        fuller,
        months=timed.months,
        least_months=timed.least_months,
        conditional=fuller.conditional and (other.conditional or not other.modalities),
        finding=reasoned.finding,
        concept=reasoned.concept,
    )


def recommendations(report: Report, findings: Sequence[Finding], exam: Examination) -> list[Recommendation]:
    found: list[Recommendation] = []
    at = 0
    for asked in read_recommendations(report, findings):
        each = _placed(asked, exam)
        if asked.is_alternative:
            found[at] = replace(found[at], modalities=tuple(dict.fromkeys(found[at].modalities + each.modalities)))
        elif (at := next((n for n, one in enumerate(found) if _is_repeat(one, each)), len(found))) == len(found):
            found.append(each)
        else:
            found[at] = _joined(found[at], each)
    return found
