"""What a study examined. Where its feed does not say, its report does. Pure functions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from encoders.recommendations import wording
from encoders.sentences import folded
from ingest.dicom import codes
from schemas.records.findings import Finding, Side
from schemas.records.follow_up import Examination
from schemas.records.study import Report, Study

LIMBS = frozenset(codes.with_subparts(["EXTREMITY"]))
PAIRED = LIMBS | {"BREAST"}
_WITHIN = {"CHEST": {"HEART", "BREAST"}, "SPINE": {*codes.with_subparts(["SPINE"])}}
_WITHIN |= {limb: {*LIMBS} for limb in ("EXTREMITY", "ARM", "LEG")}
_LEFT, _RIGHT = re.compile(r"\b(?:left|lt)\b|左"), re.compile(r"\b(?:right|rt)\b|右")
_BOTH = re.compile(r"\b(?:bilateral|both)\b|双|两侧")
_TITLE = re.compile(r"[^.。\n:,;]{0,80}")
_ANOTHER_STUDY = re.compile(r"compar|correlat|prior|previous|since|对比(?!剂)|比较|[较与]")
_NOT_MADE = re.compile(
    r"\b(?:exam\w*|study|scan|procedure|appointment|order) (?:was |has been |is )?(?:cancell?ed|not (?:done|performed))"
    r"(?! with)|\b(?:did not|failed to) attend\b|\bno[ -]show\b|\bno images were (?:obtained|acquired)|"
    r"检查已?取消|取消(?:本次)?检查|患者未[到来]|患者未行检查"
)
_LONGEST_NOTE = 300
_OWN_WORDS = {
    "US": re.compile(r"\b(?:hypo|hyper|iso|an)echoic|echotexture|echogenic|回声|cdfi"),
    "MR": re.compile(r"\bt[12][ -]?(?:weighted|wi|hyper|hypo|signal)|\bflair\b|signal intensity|t[12]wi|[高低等]信号"),
    "CT": re.compile(r"hounsfield|\d ?hu\b|(?:hypo|hyper|low |high )attenuat|ct值|纵隔窗|肺窗"),
}


def part_of(finding: Finding) -> str | None:
    """By the largest site around it, so that the head of the pancreas is in the abdomen."""
    parts = [found[0] for site in (*finding.sites, *finding.within) if (found := codes.body_parts(site))]
    return next((part for part in parts if part in _WITHIN.get(parts[-1], ())), parts[-1]) if parts else None


def side_in(words: str) -> Side | None:
    left, right = _LEFT.search(words), _RIGHT.search(words)
    return None if _BOTH.search(words) or bool(left) == bool(right) else "left" if left else "right"


def _title(report: Report) -> str:
    """The technique, or else a beginning such as "CT of the chest: ..."."""
    bodies = (part.start for part in report.sections if part.name in ("findings", "impression"))
    opening = _TITLE.match(folded(report.text[(start := next(bodies, 0)) : start + 80]))
    words = _ANOTHER_STUDY.split(opening[0] if opening else "")[0]
    is_request = wording.ASKS_FOR_NEXT.search(words) or wording.ASKS_FOR_EITHER.search(words)
    technique = re.sub(rf"(?:{_ANOTHER_STUDY.pattern})[^.。,;\n]*", "", folded(report.section("technique")))
    return technique or (words if wording.EXAM.search(words) and not is_request else "")


def _modalities(title: str, report: Report) -> tuple[str, ...]:
    if named := wording.EXAM.search(title):
        return (str(named.lastgroup),)
    body = folded(report.section("findings"))
    telling = tuple(modality for modality, words in _OWN_WORDS.items() if words.search(body))
    return telling if len(telling) == 1 else ()


def _mostly(parts: Iterable[str | None]) -> tuple[str, ...]:
    """The lung bases at the top of an abdominal CT do not make it one of the chest."""
    counts = Counter(filter(None, parts))
    return tuple(part for part, n in counts.most_common() if 2 * n > max(counts.values()))


def _was_not_made(study: Study) -> bool:
    """A RIS may file a note that the patient did not come as a final report."""
    text = study.report.text if study.report and not study.images else ""
    return len(text) <= _LONGEST_NOTE and bool(_NOT_MADE.search(folded(text)))


def examination(study: Study, findings: Sequence[Finding]) -> Examination:
    modalities, parts, side = study.facts.modalities, study.facts.body_parts, None
    if report := study.report:
        title, seen = _title(report), [finding for finding in findings if finding.section != "history"]
        modalities = modalities or _modalities(title, report)
        parts = parts or codes.body_parts(title)
        if not parts and "MG" not in modalities:
            parts = _mostly(map(part_of, seen))
        side = side_in(title + " ".join(folded(image.description) for image in study.images))
        # A report on both breasts may name only the one with a finding, but one on a knee names that knee.
        if LIMBS.intersection(parts) and not (side or _BOTH.search(title)):
            side = side_in(folded(report.section("findings") + report.section("impression")))
    parts = parts or (("BREAST",) if "MG" in modalities else ())
    return Examination(modalities, parts, side, was_made=not _was_not_made(study))
