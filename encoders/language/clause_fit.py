"""Scores a report's findings against one clause, from 0 to 1. An attribute counts only on its own finding."""

from dataclasses import dataclass, replace

from encoders.language.finding_keys import abnormalities, category_keys
from schemas.records.findings import (
    ABNORMALITY,
    NORMAL,
    AnatomicalSite,
    Assertion,
    Clause,
    ExpandedClause,
    ExtractedFindings,
    Finding,
    scale_of,
)
from schemas.records.study import SectionName

SECTION_WEIGHT: dict[SectionName, float] = {"impression": 1.0, "findings": 0.93, "technique": 0.4, "history": 0.4}
ASSERTION_WEIGHT: dict[Assertion, float] = {"present": 1.0, "uncertain": 0.83, "historical": 0.6, "absent": 0.0}
_PROBABLE = 0.85
_DISOWNED = 0.8
"""The impression denies what the report also affirms."""
_UNSAID = 0.6
"""The report does not give an attribute that the query does."""
_ZONE_UNSAID = 0.7
_PART_OF_IT = 0.95
_OTHER = 0.3
"""The report gives another value."""
_SAME_WORDS = 0.25
"""The report has no such finding, but has its words or its site."""
_PARENT = 0.25
"""The report names only what the finding is a kind of."""
_GRADES = ("borderline", "mild", "moderate", "severe")


@dataclass(frozen=True)
class Fit:
    score: float
    findings: tuple[Finding, ...] = ()
    contradicted: bool = False
    """The report speaks of the concept, but only to deny it, or on the other side, or at another size."""
    possible: bool = False
    """The report has the finding and does not place it elsewhere, so it is a match however low its score."""


def fit_finding(clause: ExpandedClause, extracted: ExtractedFindings) -> Fit:
    related = [(finding, weight) for finding in extracted.findings if (weight := _concept_fit(clause, finding))]
    if clause.stated.side == "bilateral":
        left, right = (
            _fit(replace(clause, stated=replace(clause.stated, side=side)), related, extracted)
            for side in ("left", "right")
        )
        if left.score and right.score:
            both = tuple(dict.fromkeys(left.findings + right.findings))
            each_side = Fit(min(left.score, right.score), both, possible=left.possible and right.possible)
            return max(each_side, _fit(clause, related, extracted), key=lambda fit: fit.score)
    return _fit(clause, related, extracted)


def related_concepts(clause: ExpandedClause) -> tuple[str, ...]:
    """The concepts that can satisfy the clause. A cavity is a cavitary lesion."""
    return (clause.base, *(clause.stated.descriptors if clause.base == "lesion" else clause.parents))


def fit_same_words(clause: ExpandedClause, extracted: ExtractedFindings) -> Fit:
    """The report may hold the words within a longer term, and a "corrected" word may have been meant as typed."""
    has_words = bool(clause.terms) and all(term in extracted.terms for term in clause.terms)
    return Fit((1.0 if clause.stated.corrections else _SAME_WORDS) * has_words)


def _fit(clause: ExpandedClause, related: list[tuple[Finding, float]], extracted: ExtractedFindings) -> Fit:
    scored, contradicted, possible = [], False, False
    for finding, concept in related:
        if not (place := _site_fit(clause, finding, extracted)):
            continue
        if details := _assertion_fit(clause, finding) * _attribute_fit(clause.stated, finding):
            scored.append((concept * place * details * SECTION_WEIGHT[finding.section], finding))
            there = place >= _UNSAID or (concept == 1 and not finding.sites and _in_view(clause, extracted))
            possible = possible or (there and concept > _PARENT and finding.section != "history")
        elif finding.assertion != "absent" or _denies(clause, finding):
            contradicted = True
    if not possible and clause.base != ABNORMALITY and _called_normal(clause, extracted):
        return Fit(0.0, contradicted=True)
    if not scored:
        if clause.base == ABNORMALITY and not clause.stated.category and clause.sites:
            return Fit(_SAME_WORDS * all(site.name in extracted.sites for site in clause.sites))
        return Fit(0.0, contradicted=contradicted)
    best = max(score for score, _ in scored)
    if contradicted and not possible and best <= SECTION_WEIGHT["history"]:
        return Fit(0.0, contradicted=True)
    good = tuple(finding for score, finding in scored if score >= 0.7 * best)
    if any(
        each.section == "impression" and not each.side for each in (denials(clause, extracted) if contradicted else ())
    ):
        best *= _DISOWNED
    # A finding that the report comes back to is more likely what the case is about.
    return Fit(best * (1.0 if len(good) > 1 else 0.96), good, possible=possible)


def _in_view(clause: ExpandedClause, extracted: ExtractedFindings) -> bool:
    """The report covers that part of the body, or names no part at all."""
    around = (name for site in clause.sites for name in (site.name, *site.within, *site.regions))
    return not extracted.sites or any(name in extracted.sites for name in around)


def _called_normal(clause: ExpandedClause, extracted: ExtractedFindings) -> bool:
    asked = {site.name for site in clause.sites}
    statements = (finding for finding in extracted.findings if finding.concept == NORMAL)
    return bool(asked) and any(not normal.side and asked.issubset(normal.sites) for normal in statements)


def _assertion_fit(clause: ExpandedClause, finding: Finding) -> float:
    if finding.probable:
        return _PROBABLE
    if clause.stated.trend == finding.trend == "resolved" or clause.assertion == finding.assertion != "absent":
        return 1.0
    return ASSERTION_WEIGHT[finding.assertion]


def affirmed(clause: ExpandedClause, extracted: ExtractedFindings) -> bool:
    """The report has, or may have, what an exclusion names."""
    return any(
        finding.assertion in ("present", "uncertain")
        and _concept_fit(clause, finding) > 0.8
        and _site_fit(clause, finding, extracted) >= _UNSAID
        and _attribute_fit(replace(clause.stated, side=None), finding) > _UNSAID
        and _side_fit(clause.stated, finding) > 0
        for finding in extracted.findings
    )


def denials(clause: ExpandedClause, extracted: ExtractedFindings) -> tuple[Finding, ...]:
    return tuple(
        finding
        for finding in extracted.findings
        if finding.assertion == "absent" and _denies(clause, finding) and _site_fit(clause, finding, extracted)
    )


def fit_normal(clause: ExpandedClause, extracted: ExtractedFindings) -> Fit:
    """A report scores most if it has no abnormality anywhere, and many normal or negative statements."""
    sites = {site.name for site in clause.sites}

    def there(finding: Finding) -> bool:
        return not sites or not sites.isdisjoint((*finding.sites, *finding.within))

    abnormal = abnormalities(extracted)
    if any(map(there, abnormal)):
        return Fit(0.0, contradicted=True)
    statements = [
        finding for finding in extracted.findings if finding.concept == NORMAL or finding.assertion == "absent"
    ]
    if not statements or not sites <= set(extracted.sites):
        return Fit(0.0)
    said = tuple(each for each in statements if each.concept == NORMAL and (there(each) or not each.sites))
    return Fit((0.8 + 0.025 * min(len(statements), 8)) * (_UNSAID if abnormal or not said else 1.0), said)


def _denies(clause: ExpandedClause, finding: Finding) -> bool:
    return clause.base in (finding.concept, finding.base)


def _concept_fit(clause: ExpandedClause, finding: Finding) -> float:
    if finding.concept == clause.base or finding.base == clause.base:
        return 1.0
    if clause.base in finding.broader:
        return 0.9
    if clause.base == ABNORMALITY:
        return 0.0 if finding.concept == NORMAL else 0.9
    if finding.assertion == "absent":
        return 0.0
    if "enlargement" in clause.parents and "enlargement" in (finding.concept, *finding.broader):
        # Widened, prominent and enlarged are near enough the same thing.
        return 0.7
    if clause.base == "lesion" and finding.concept in clause.stated.descriptors:
        return 0.8
    return _PARENT if finding.concept in clause.parents else 0.0


def _site_fit(clause: ExpandedClause, finding: Finding, extracted: ExtractedFindings) -> float:
    if not clause.sites:
        return 1.0
    organs = [site for site in clause.sites if not site.zone] or clause.sites
    fits = [_one_site_fit(site, finding, extracted) for site in organs]
    fit = (min(fits) + sum(fits) / len(fits)) / 2
    for site in clause.sites:
        if site not in organs and site.name not in finding.sites and site.name not in finding.within:
            fit *= _ZONE_UNSAID
    return 0.0 if clause.base == ABNORMALITY and max(fits) < _PART_OF_IT else fit


def _one_site_fit(site: AnatomicalSite, finding: Finding, extracted: ExtractedFindings) -> float:
    if site.name in finding.sites:
        return 1.0
    if site.name in finding.within:
        # A lobe is in the lung, and says so more exactly. But an apex is only roughly what "upper lobe" asks for.
        return _PART_OF_IT if site.within else 1.0
    if any(name in site.within for name in finding.sites):
        # An upper lung may well mean the upper lobe; a lung says less.
        return 0.75 if site.within[0] in finding.sites and site.within[1:] else _UNSAID
    if any(name in site.regions for name in finding.sites):
        return 0.4
    if not finding.sites:
        nearby = any(name in extracted.sites for name in site.within)
        return _UNSAID if site.name in extracted.sites else _OTHER if nearby else 0.15
    return _OTHER if any(name in finding.within for name in site.within) else 0.0


def _side_fit(stated: Clause, finding: Finding) -> float:
    if not stated.side or stated.side == finding.side:
        return 1.0
    return {None: 0.5, "bilateral": 0.85}.get(finding.side, 0.0)


def _attribute_fit(stated: Clause, finding: Finding) -> float:
    fit = _side_fit(stated, finding)
    if stated.trend and stated.trend != finding.trend:
        fit *= _OTHER if finding.trend else 0.5
    if stated.severity and stated.severity != finding.severity:
        apart = abs(_GRADES.index(stated.severity) - _GRADES.index(finding.severity)) if finding.severity else 0
        fit *= (_UNSAID, 0.55, _OTHER, _OTHER)[apart]
    if not stated.severity and finding.severity == "borderline":
        fit *= 0.85
    if stated.descriptors:
        names = (finding.concept, *finding.broader, *finding.descriptors, *finding.associated)
        met = sum(name in names for name in stated.descriptors)
        fit *= 0.55 + 0.45 * met / len(stated.descriptors)
    if stated.category and finding.category:
        own = category_keys(finding)
        for scale in {scale_of(name) for name in stated.categories}:
            given = [name for name in own if scale_of(name) == scale]
            fit *= (
                any(name in stated.categories for name in given) if given else _OTHER * (stated.concept != ABNORMALITY)
            )
    elif stated.category:
        fit *= _OTHER * (stated.concept != ABNORMALITY)
    for value, low, high in (
        (finding.size_mm, stated.min_mm, stated.max_mm),
        (finding.suv, stated.min_suv, stated.max_suv),
        (finding.percent, stated.min_percent, stated.max_percent),
    ):
        if low is not None or high is not None:
            fit *= 0.45 if value is None else (low or 0) <= value <= (high or value)
    return fit
