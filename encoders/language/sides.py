"""When a finding takes its side from the text around it: "a right ureteral stone with hydronephrosis"."""

from collections.abc import Iterable, Sequence

from encoders.language.lexicon_index import Lexicon
from encoders.language.phrases import Place

_UNPAIRED = (
    *("liver", "gallbladder", "biliary tract", "pancreas", "spleen", "stomach", "bowel", "esophagus", "bladder"),
    *("uterus", "prostate", "heart", "aorta", "mediastinum", "trachea", "midline structures", "spinal canal"),
)
"""The left of the liver is its own, and has nothing to do with the left kidney that was named before it."""
_SYSTEMS = (
    *({"urinary tract", "perinephric space"}, {"upper limb"}, {"lower limb"}, {"breast", "axilla"}),
    *({"adnexa"}, {"scrotum"}, {"carotid artery", "vertebral artery"}),
)
"""What one sentence says of their parts, it says of one side."""


def shares_side(lexicon: Lexicon, sites: Iterable[str], earlier: Sequence[str]) -> bool:
    """Whether a member of a list can be on the side of the member before it."""
    organs = [organ for site in sites for organ in _UNPAIRED if lexicon.is_a(site, organ)]
    return not organs or not earlier or any(lexicon.is_a(site, organs[0]) for site in earlier)


def borrowed_side(lexicon: Lexicon, sites: Sequence[str], nearby: Iterable[Place]) -> str | None:
    """The side of the first place that holds the finding, or that is in one system with it."""
    own = {outer for site in sites for outer in lexicon.lineage(site)}
    for place in nearby:
        if place.side and (own.isdisjoint(_UNPAIRED) or (place.sites and shares_side(lexicon, sites, place.sites))):
            organs = list(filter(lexicon.is_organ, place.sites))
            holds = own.issuperset(organs) or not any(map(lexicon.is_organ, sites))
            if holds or in_one_system(lexicon, own, organs):
                return place.side
    return None


def in_one_system(lexicon: Lexicon, own: set[str], others: Sequence[str]) -> bool:
    around = {outer for other in others for outer in lexicon.lineage(other)}
    return any(system & own and system & around for system in _SYSTEMS)
