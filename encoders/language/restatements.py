"""A report comes back to a finding in fewer words: "Right lung nodule ... IMPRESSION: The nodule has grown"."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from schemas.records.findings import NORMAL, Finding

_MOST_COMPARED = 12


def with_places_of_first_mentions(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A finding without a side or a site takes them from the earlier ones of its concept, if all of those agree."""
    earlier: dict[str, list[Finding]] = defaultdict(list)
    placed = []
    for finding in findings:
        if finding.assertion in ("present", "uncertain") and finding.concept != NORMAL:
            alike = earlier[finding.base or finding.concept]
            finding = finding if "multiple" in finding.descriptors else _placed(finding, alike[-_MOST_COMPARED:])
            alike.append(finding)
        placed.append(finding)
    return tuple(placed)


def _placed(finding: Finding, earlier: Sequence[Finding]) -> Finding:
    there = [other for other in earlier if {*other.sites, *other.within}.issuperset(finding.sites)]
    there = [other for other in there if other.start != finding.start and finding.side in (None, other.side)]
    if len({other.side for other in there}) == 1:
        finding = replace(finding, side=there[0].side)
    if not finding.sites and len({other.sites for other in there}) == 1:
        finding = replace(finding, sites=there[0].sites, within=tuple(dict.fromkeys(there[0].within + finding.within)))
    return finding
