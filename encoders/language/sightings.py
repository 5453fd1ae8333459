"""A report's lesions, each once, however often the findings and the impression name it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from encoders.language.lexicon_index import Lexicon
from encoders.sentences import folded
from schemas.records.findings import ABNORMALITY, NORMAL, Finding, scale_of
from schemas.records.lesions import Sighting
from schemas.records.statements import Statement

_COUNTABLE = frozenset({"lesion", "aneurysm", "calculus", "abscess", "hematoma", "lymphadenopathy"})
"""Any other finding is followed only where it has a size or a category."""
_LOOKS = frozenset({"hypodensity", "hyperdensity", "hypoechoic area", "hyperechoic area", "anechoic area"})
"""These say how a lesion of any kind looks to one modality."""
_REMOVALS = frozenset({"resection", "ablation"})
_ORGANS = {
    "BI-RADS": "breast",
    "Lung-RADS": "lung",
    "TI-RADS": "thyroid",
    "LI-RADS": "liver",
    "PI-RADS": "prostate",
    "O-RADS": "adnexa",
    "Bosniak": "kidney",
}
_MOST_COMPARED = 200
"""A report with more mentions of lesions than this is taken to tell none of them apart."""
_AROUND = 60
_ROUNDING = 0.25
"""An impression may give the mean diameter, where the findings give the longest."""

_CLOCK = re.compile(r"(?<![\d.:])(1[0-2]|0?[1-9])(?:(?::[03]0)? ?o.?clock|:[03]0|点)")
_LARGEST = re.compile(r"\b(?:largest|biggest|larger one|smallest)\b|[较最]大(?:者|的|一|结节|病灶)|大者|其一|其中")
_ANOTHER = re.compile(r"\b(?:another|second|third|additional|other|separate)\b|[另又余]")
_SIZE = re.compile(r"\d+(?:\.\d+)?(?: ?(?:[cm]m|[厘毫]米)? ?(?:[x×*-]|by) ?\d+(?:\.\d+)?){0,2}[ -]?([cm]m|[厘毫]米)")
_ABOUT = r"(?: ?(?:measur\w+|at|as|about|approximately|直径|长径|大小|测量|检查|约|为|:))* ?$"
_NOT_ITS_SIZE_AFTER = re.compile(
    r"(?:\b(?:was|previously|prior|formerly|from|(?:increased|decreased|grown|grew|enlarged)(?: in size)? by"
    r"|under|less than|smaller than|greater than|more than)|[<>≤≥]|前次|前片|上次|既往|原|由|[小大]于|不足"
    rf"|距[^\d,]{{0,8}}|(?:增大|增加|缩小|减小)了){_ABOUT}"
)
_NOT_ITS_SIZE_BEFORE = re.compile(
    r" ?(?:(?:from|above|below|(?:distal|proximal|deep) to) (?!\d|about|approx)"
    r"|(?:on|in|at) (?:the )?(?:prior|previous|last|earlier)\b|previously\b(?! ?(?:\d|meas))|以[下内上])"
)


def _size_now(finding: Finding, text: str, start: int, end: int) -> float | None:
    """A size that is quoted from an earlier study, a bound, a difference or a distance is no point of a curve."""
    is_disowned, others = False, []
    for written in _SIZE.finditer(text, start, end) if finding.size_mm else ():
        unit = 10 if written[1] in ("cm", "厘米") else 1
        sizes = [round(float(number) * unit, 2) for number in re.findall(r"[\d.]+", written[0])]
        leads = _NOT_ITS_SIZE_AFTER.search(text, max(start, written.start() - _AROUND), written.start())
        if leads or _NOT_ITS_SIZE_BEFORE.match(text, written.end()):
            is_disowned |= finding.size_mm in sizes
        elif finding.size_mm in sizes:
            return finding.size_mm
        elif finding.start <= written.start() < finding.end:
            others.append(max(sizes))
    return finding.size_mm if not is_disowned else others[0] if len(others) == 1 else None


def _is_followed(finding: Finding) -> bool:
    kinds = {finding.concept, finding.base, *finding.broader}
    is_seen = finding.assertion in ("present", "uncertain") or finding.trend == "resolved"
    is_lesion = bool(kinds & _COUNTABLE or finding.size_mm or finding.categories)
    return is_seen and is_lesion and finding.section != "history" and kinds.isdisjoint(("device", NORMAL))


def _sighting(lexicon: Lexicon, text: str, finding: Finding, statement: Statement) -> Sighting:
    start, end = max(statement.start, finding.start - _AROUND), min(statement.end, finding.end + _AROUND)
    sites, within = finding.sites, finding.within
    organs = {each: _ORGANS.get(scale_of(each)) for each in finding.categories}
    if not sites and (organ := next(filter(None, organs.values()), None)):
        sites, within = (organ,), lexicon.ancestors[organ]
    is_nodule = finding.concept == "opacity" and "lung" in (*sites, *within)
    also = "nodule" if is_nodule else "lesion" if finding.concept in _LOOKS else None
    names = tuple(filter(None, (finding.concept, finding.base, also)))
    clock = _CLOCK.search(text, finding.start, finding.end) or _CLOCK.search(text, start, end)
    is_several = "multiple" in finding.descriptors or finding.side == "bilateral"
    return Sighting(
        concept=finding.concept,
        names=names,
        kinds=(*names, *finding.broader),
        start=statement.start,
        end=statement.end,
        findings=(statement.finding or 0,),
        sites=sites,
        within=within,
        side=finding.side,
        positions=tuple(each for each in finding.descriptors if lexicon.entries[each].kind == "modifier"),
        clock=int(clock[1]) if clock and "breast" in (*sites, *within) else None,
        size_mm=_size_now(finding, text, start, end),
        categories=tuple(each for each, organ in organs.items() if organ in (None, *sites, *within)),
        is_new=finding.trend == "new",
        is_gone=finding.trend == "resolved",
        is_several=is_several or bool(_LARGEST.search(text, max(start, finding.start - 12), finding.end)),
    )


def _joined(first: Sighting, again: Sighting) -> Sighting:
    """Its sentence is the one that measures it, or else the one that gives its category."""
    quoted = max((first, again), key=lambda each: (bool(each.size_mm), bool(each.categories)))
    placed = first if first.lies_in(again) else again
    scales = set(map(scale_of, first.categories))
    graded = next((each for each in (first, again) if each.categories), quoted)
    graded_at = graded.graded_at or (graded.start, graded.end)
    return replace(
        quoted,
        concept=first.concept,
        names=tuple(dict.fromkeys(each for each in first.names + again.names if each != ABNORMALITY)) or first.names,
        kinds=tuple(dict.fromkeys(each for each in first.kinds + again.kinds if each != ABNORMALITY)) or first.kinds,
        findings=first.findings + again.findings,
        sites=placed.sites,
        within=placed.within,
        side=first.side or again.side,
        positions=first.positions or again.positions,
        clock=first.clock or again.clock,
        categories=first.categories + tuple(each for each in again.categories if scale_of(each) not in scales),
        graded_at=None if graded_at[0] == quoted.start else graded_at,
        is_new=first.is_new or again.is_new,
        is_several=first.is_several,
    )


def _meant(seen: Sequence[Sighting], each: Sighting, findings: Sequence[Finding], text: str) -> list[int]:
    """Which of the lesions that the report has named so far this mention may come back to."""
    own = findings[each.findings[0]]

    def fits(earlier: Sighting) -> bool:
        mentions = [findings[index] for index in earlier.findings]
        is_summary = all(mention.section != own.section for mention in mentions)
        if earlier.size_mm and each.size_mm:
            is_rounded = abs(earlier.size_mm - each.size_mm) <= max(1, _ROUNDING * earlier.size_mm)
            if not (is_summary and is_rounded):
                return False
        if earlier.is_gone != each.is_gone or (each.is_several and not earlier.is_several):
            return False
        if not is_summary and (each.is_new or _ANOTHER.search(text, max(each.start, own.start - 12), own.end)):
            return earlier.start == each.start and own.size_mm is None and bool(own.associated)
        if earlier.is_several and each.size_mm and not (earlier.size_mm and is_summary):
            return False
        # "BI-RADS 4A" on a line of its own assesses whatever the report has found in that organ.
        is_assessment = each.concept == ABNORMALITY and not each.size_mm
        return earlier.could_be(replace(each, names=earlier.names) if is_assessment else each)

    fitting = [index for index, earlier in enumerate(seen) if fits(earlier)]
    explained = [index for index in fitting if seen[index].start == each.start and own.associated]
    of_its_size = [index for index in fitting if each.size_mm and seen[index].size_mm == each.size_mm]
    also_new = [index for index in fitting if each.is_new and seen[index].is_new]
    return explained[-1:] or of_its_size or also_new or fitting


def _distinct(mentions: Sequence[Sighting], findings: Sequence[Finding], text: str) -> Iterator[Sighting]:
    seen: list[Sighting] = []
    for each in mentions:
        meant = _meant(seen, each, findings, text)
        is_part = any(seen[index].is_several and not each.is_lost_among(seen[index]) for index in meant)
        if len(meant) == 1 and not is_part:
            seen[meant[0]] = _joined(seen[meant[0]], each)
        elif len(meant) < 2:
            seen.append(each)
        elif each.size_mm or each.categories:
            seen.append(replace(each, is_several=True))
    groups = [each for each in seen if each.is_several]
    return (replace(each, is_several=True) if any(map(each.is_lost_among, groups)) else each for each in seen)


def _operations(findings: Sequence[Finding]) -> Iterator[Sighting]:
    for each in findings:
        if each.sites and each.assertion in ("present", "historical") and _REMOVALS & {each.concept, *each.broader}:
            yield Sighting("", ("lesion",), (), 0, 0, (), each.sites, each.within, each.side, is_operation=True)


def sightings_of(
    lexicon: Lexicon, text: str, findings: Sequence[Finding], statements: Sequence[Statement]
) -> tuple[Sighting, ...]:
    stated = [(findings[each.finding], each) for each in statements if each.finding is not None]
    # "An 8 mm ground-glass nodule" is also read as ground glass of 8 mm.
    looks = {(each.start, finding.size_mm, name) for finding, each in stated for name in finding.descriptors}
    followed = [(f, each) for f, each in stated if _is_followed(f) and (each.start, f.size_mm, f.concept) not in looks]
    operations = tuple(dict.fromkeys(_operations(findings)))
    if not followed:
        return operations
    followed.sort(key=lambda pair: (pair[0].section == "impression", pair[1].start, pair[0].concept == ABNORMALITY))
    text = folded(text)
    mentions = [_sighting(lexicon, text, *pair) for pair in followed]
    if len(mentions) > _MOST_COMPARED:
        return tuple(replace(each, is_several=True) for each in mentions)
    return (*_distinct(mentions, findings, text), *operations)
