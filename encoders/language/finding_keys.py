"""Keys that name a finding at a place, such as `effusion@pleura/left`. Cohorts and the sparse vector share them."""

from collections.abc import Iterator

from encoders.language import scales
from schemas.records.findings import ABNORMALITY, NORMAL, Assertion, ExtractedFindings, Finding

_OTHER_THAN_DISEASE = frozenset({NORMAL, "symptom", "normal variant", "blood flow"})


def key(concept: str, site: str | None = None, side: str | None = None) -> str:
    return concept + (f"@{site}" if site else "") + (f"/{side}" if side else "")


def category_keys(finding: Finding) -> list[str]:
    return [name for category in finding.categories for name in scales.lineage(category)]


def keys_of(finding: Finding) -> Iterator[str]:
    """Every key that the finding is a case of."""
    sides = [None, "left", "right", "bilateral"] if finding.side == "bilateral" else {None, finding.side}
    for concept in dict.fromkeys((finding.concept, *finding.broader, ABNORMALITY)):
        for site in (None, *finding.sites, *finding.within):
            if site or concept != ABNORMALITY:
                yield from (key(concept, site, side) for side in sides)
    yield from category_keys(finding)


def denied_keys(finding: Finding) -> Iterator[str]:
    """A negation does not cover broader concepts: "no adenoma" allows a tumour. Without a side it covers both."""
    both = finding.side in (None, "bilateral")
    for site in (None, *finding.sites, *finding.within):
        for side in (None, "left", "right", "bilateral") if both else (None, finding.side):
            yield key(finding.concept, site, side)
            if finding.base:
                yield key(finding.base, site, side)


def is_abnormal(finding: Finding) -> bool:
    return finding.concept not in _OTHER_THAN_DISEASE and _OTHER_THAN_DISEASE.isdisjoint(finding.broader)


def abnormalities(extracted: ExtractedFindings) -> list[Finding]:
    stated = (each for each in extracted.findings if each.assertion != "absent" and each.section != "history")
    return list(filter(is_abnormal, stated))


def is_normal(extracted: ExtractedFindings) -> bool:
    """The report has a normal or negative statement, and affirms no abnormality."""
    return any(finding.section != "history" for finding in extracted.findings) and not abnormalities(extracted)


def cohort_keys(extracted: ExtractedFindings) -> set[tuple[str, Assertion]]:
    """A key that the report affirms anywhere is not also listed as absent."""
    keys: set[tuple[str, Assertion]] = {(NORMAL, "present")} if is_normal(extracted) else set()
    findings = [finding for finding in extracted.findings if finding.concept != NORMAL]
    for finding in findings:
        if finding.assertion != "absent":
            keys.update((name, finding.assertion) for name in keys_of(finding))
    lefts = [(name.removesuffix("/left"), assertion) for name, assertion in keys if name.endswith("/left")]
    keys.update((f"{name}/bilateral", assertion) for name, assertion in lefts if (f"{name}/right", assertion) in keys)
    for finding in findings:
        if finding.assertion == "absent" and finding.section != "history":
            keys.update((name, "absent") for name in denied_keys(finding) if (name, "present") not in keys)
    return keys
