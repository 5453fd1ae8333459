"""Keys that name a finding at a place, such as `effusion@pleura/left`, for the sparse vector."""

from collections.abc import Iterator

from encoders.language import scales
from schemas.records.findings import ABNORMALITY, NORMAL, ExtractedFindings, Finding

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


def is_abnormal(finding: Finding) -> bool:
    return finding.concept not in _OTHER_THAN_DISEASE and _OTHER_THAN_DISEASE.isdisjoint(finding.broader)


def abnormalities(extracted: ExtractedFindings) -> list[Finding]:
    stated = (each for each in extracted.findings if each.assertion != "absent" and each.section != "history")
    return list(filter(is_abnormal, stated))


def is_normal(extracted: ExtractedFindings) -> bool:
    """The report has a normal or negative statement, and affirms no abnormality."""
    return any(finding.section != "history" for finding in extracted.findings) and not abnormalities(extracted)
