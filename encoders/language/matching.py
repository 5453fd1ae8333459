"""How well a report's findings meet one ask, from 0 to 1. An attribute counts only on its own finding."""

from dataclasses import dataclass, replace

from encoders.language.keys import abnormalities, category_keys
from schemas.findings import ABNORMALITY, NORMAL, Ask, Assertion, Clause, Finding, Reading
from schemas.study import SectionName

SECTION_WEIGHT: dict[SectionName, float] = {"impression": 1.0, "findings": 0.93, "technique": 0.4, "history": 0.4}
ASSERTION_WEIGHT: dict[Assertion, float] = {"present": 1.0, "uncertain": 0.75, "historical": 0.6, "absent": 0.0}
_UNSAID = 0.6
"""The report does not give an attribute that the query does."""
_OTHER = 0.3
"""The report gives another value."""
_GRADES = ("borderline", "mild", "moderate", "severe")


@dataclass(frozen=True)
class Fit:
    score: float
    findings: tuple[Finding, ...] = ()
    contradicted: bool = False
    """The report speaks of the concept, but only to deny it, or on the other side, or at another size."""


def fit_finding(ask: Ask, reading: Reading) -> Fit:
    related = [(finding, weight) for finding in reading.findings if (weight := _concept_fit(ask, finding))]
    if not related:
        return Fit(0.0)
    if ask.clause.side == "bilateral":
        left, right = (
            _fit(replace(ask, clause=replace(ask.clause, side=side)), related, reading) for side in ("left", "right")
        )
        if left.score and right.score:
            both = tuple(dict.fromkeys(left.findings + right.findings))
            return max(Fit(min(left.score, right.score), both), _fit(ask, related, reading), key=lambda fit: fit.score)
    return _fit(ask, related, reading)


def _fit(ask: Ask, related: list[tuple[Finding, float]], reading: Reading) -> Fit:
    scored, contradicted = [], False
    for finding, concept in related:
        place = _site_fit(ask, finding, reading)
        resolved = ask.clause.trend == finding.trend == "resolved"
        stated = (1.0 if resolved else ASSERTION_WEIGHT[finding.assertion]) * _attribute_fit(ask.clause, finding)
        if place and stated:
            scored.append((concept * place * stated * SECTION_WEIGHT[finding.section], finding))
        elif place and (finding.assertion != "absent" or _denies(ask, finding)):
            contradicted = True
    if not scored:
        return Fit(0.0, contradicted=contradicted)
    best = max(score for score, _ in scored)
    if contradicted and all(finding.section == "history" for _, finding in scored):
        return Fit(0.0, contradicted=True)
    good = tuple(finding for score, finding in scored if score >= 0.7 * best)
    # A finding that the report comes back to is more likely what the case is about.
    return Fit(best * (1.0 if len(good) > 1 else 0.96), good)


def affirmed(ask: Ask, reading: Reading) -> bool:
    """The report has, or may have, what an exclusion names."""
    return any(
        finding.assertion in ("present", "uncertain")
        and _concept_fit(ask, finding) > 0.8
        and _site_fit(ask, finding, reading) >= _UNSAID
        and _attribute_fit(replace(ask.clause, side=None), finding) > _UNSAID
        and _side_fit(ask.clause, finding) > 0
        for finding in reading.findings
    )


def denials(ask: Ask, reading: Reading) -> tuple[Finding, ...]:
    return tuple(
        finding
        for finding in reading.findings
        if finding.assertion == "absent" and _denies(ask, finding) and _site_fit(ask, finding, reading)
    )


def fit_normal(ask: Ask, reading: Reading) -> Fit:
    sites = {lineage[0] for lineage in ask.sites}

    def there(finding: Finding) -> bool:
        return not sites or not sites.isdisjoint((*finding.sites, *finding.within))

    abnormal = [finding for finding in abnormalities(reading) if there(finding) or not finding.sites]
    if abnormal or not sites <= set(reading.sites):
        return Fit(0.0, contradicted=bool(abnormal))
    said = tuple(
        finding for finding in reading.findings if finding.concept == NORMAL and (there(finding) or not finding.sites)
    )
    if not said:
        return Fit(_UNSAID if reading.findings else 0.0)
    # Affirmed words outside any statement of normality may be findings that the lexicon lacks.
    return Fit(0.8 + 0.2 * min(len(said) + len(reading.scopes), 8) / 8, said)


def _denies(ask: Ask, finding: Finding) -> bool:
    return ask.base in (finding.concept, finding.base)


def _concept_fit(ask: Ask, finding: Finding) -> float:
    if finding.concept == ask.base or finding.base == ask.base:
        return 1.0
    if ask.base in finding.broader:
        return 0.9
    if ask.base == ABNORMALITY:
        return 0.0 if finding.concept == NORMAL else 0.9
    return 0.25 if finding.concept in ask.parents and finding.assertion != "absent" else 0.0


def _site_fit(ask: Ask, finding: Finding, reading: Reading) -> float:
    fits = [_one_site_fit(lineage, finding, reading) for lineage in ask.sites]
    if not fits:
        return 1.0
    fit = (min(fits) + sum(fits) / len(fits)) / 2
    return 0.0 if ask.base == ABNORMALITY and max(fits) < 1 else fit


def _one_site_fit(lineage: tuple[str, ...], finding: Finding, reading: Reading) -> float:
    site, outer = lineage[0], lineage[1:]
    if site in finding.sites or site in finding.within:
        return 1.0
    if any(name in outer for name in finding.sites):
        return 0.75 if outer[0] in finding.sites and len(outer) > 2 else _UNSAID if len(outer) > 1 else 0.4
    if not finding.sites:
        return _UNSAID if site in reading.sites else _OTHER if set(outer) & set(reading.sites) else 0.15
    # The last of a lineage is a region of the body: to share no more than that is to be another organ.
    if set(outer[:-1]) & set(finding.within):
        return _OTHER
    return 0.15 if site in reading.sites and not outer else 0.0


def _side_fit(clause: Clause, finding: Finding) -> float:
    if not clause.side or clause.side == finding.side:
        return 1.0
    return {None: 0.5, "bilateral": 0.85}.get(finding.side, 0.0)


def _attribute_fit(clause: Clause, finding: Finding) -> float:
    fit = _side_fit(clause, finding)
    if clause.trend and clause.trend != finding.trend:
        fit *= _OTHER if finding.trend else 0.5
    if clause.severity and clause.severity != finding.severity:
        apart = abs(_GRADES.index(clause.severity) - _GRADES.index(finding.severity)) if finding.severity else 0
        fit *= (_UNSAID, 0.55, _OTHER, _OTHER)[apart]
    if clause.descriptors:
        met = sum(name in finding.descriptors or name in finding.broader for name in clause.descriptors)
        fit *= 0.55 + 0.45 * met / len(clause.descriptors)
    if clause.category:
        fit *= (
            (clause.category in category_keys(finding.category))
            if finding.category
            else _OTHER * (clause.concept != ABNORMALITY)
        )
    if clause.min_mm is not None or clause.max_mm is not None:
        size = finding.size_mm
        fit *= 0.45 if size is None else (clause.min_mm or 0) <= size <= (clause.max_mm or size)
    return fit
