"""Joins a diagnosis with the signs that describe it: "a right temporal mass ... IMPRESSION: Glioblastoma"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from encoders.language import tags
from encoders.language.lexicon_index import Lexicon
from encoders.language.report_parser import ParsedReport
from schemas.records.findings import Finding
from schemas.records.statements import Statement

_MOST_COMPARED = 12
_MASSES = ("mass", "space-occupying lesion")
_AREAS = ("lesion", "hypodensity", "hyperdensity", "hypoechoic area", "hyperechoic area")
_LUMPS = (*_MASSES, *_AREAS, "nodule", "soft tissue density")
_SIGNS: dict[str, tuple[str, ...]] = {
    "nodal metastasis": ("lymphadenopathy", "increased uptake", "necrosis"),
    "metastasis": (*_LUMPS, "increased uptake"),
    "tumor": _LUMPS,
    "abscess": (*_MASSES, *_AREAS, "effusion"),
    "cyst": (*_AREAS, "anechoic area"),
    "infarct": (*_AREAS, "restricted diffusion"),
    "hemorrhage": ("hyperdensity", "effusion"),
    "ectopic pregnancy": _MASSES,
    "osteonecrosis": ("lesion", "double line sign", "subchondral collapse"),
    "small vessel disease": _AREAS,
    "demyelination": ("lesion",),
    "pneumonia": ("consolidation", "airspace disease", "infiltrate", "opacity"),
    "diverticulitis": ("thickening", "fat stranding"),
    "enteritis": ("thickening",),
    "colitis": ("thickening",),
    "sinusitis": ("mucosal thickening", "opacity", "air-fluid level"),
    "obstruction": ("dilatation",),
    "osteomyelitis": ("lysis", "erosion"),
    "thrombosis": ("filling defect", "thrombosis"),
    "embolism": ("filling defect", "thrombosis", "embolism"),
    "pleural effusion": ("blunting",),
    "osteoarthritis": ("joint space narrowing", "osteophyte"),
}
"""For each kind of diagnosis, the findings that only say how it looks. The first kind that fits counts."""
_OF_THE_SIGN = ("s:", "q:", "p:", "m:", "open:")
_LUMP_TAGS = frozenset(map(tags.concept, _LUMPS))


def described_diagnoses(lexicon: Lexicon, parsed: ParsedReport, statements: Sequence[Statement]) -> list[Statement]:
    """A diagnosis once more for each of its signs, with that sign's place, look and measures."""
    findings = parsed.extracted.findings
    stated = {
        each.finding: each
        for each in statements
        if each.finding is not None and each.assertion in ("present", "uncertain")
    }
    explained = {id(mention.explains.phrase) for mention in parsed.mentions if mention.explains}
    kinds = {index: kind for index in stated if (kind := _kind(findings[index]))}
    unexplained = [index for index in kinds if not parsed.mentions[index].explains][-_MOST_COMPARED:]
    free = [index for index in stated if id(parsed.mentions[index].phrase) not in explained]
    claims = {
        index: [at for at in free if at < index and _describes(lexicon, findings[at], findings[index], kinds[index])]
        for index in unexplained
    }
    return [
        replace(
            stated[index],
            tags=stated[index].tags
            | {tag for tag in stated[at].tags if tag.startswith(_OF_THE_SIGN) or tag in _LUMP_TAGS},
            measures={**stated[at].measures, **stated[index].measures},
        )
        for index, at in _assigned(lexicon, findings, claims)
        if findings[at].assertion == "present"
    ]


def _kind(finding: Finding) -> str:
    names = {finding.concept, *finding.broader}
    return "" if names.isdisjoint(_SIGNS) else next(kind for kind in _SIGNS if kind in names)


def _describes(lexicon: Lexicon, sign: Finding, diagnosis: Finding, kind: str) -> bool:
    """The sign lies where the diagnosis is said to be."""
    if sign.concept not in _SIGNS[kind] and sign.base not in _SIGNS[kind]:
        return False
    places = {*sign.sites, *sign.within}
    if "lymph node" in places and "lymph node" not in diagnosis.sites:
        return False
    if kind == "obstruction" and not places.issuperset(("bowel", *diagnosis.sites)):
        # A duct is wide above its obstruction, and not at it.
        return False
    is_collection = "hematoma" in diagnosis.broader and "extra-axial space" in places
    if kind == "hemorrhage" and "effusion" in (sign.concept, sign.base) and not is_collection:
        return False
    # An adnexal mass can be a tubal pregnancy.
    organs = {site for site in sign.sites if lexicon.is_organ(site) and lexicon.ancestors[site]}
    wanted = [site for site in diagnosis.sites if lexicon.entries[site].kind != "zone"]
    is_there = all(site in places or not organs.isdisjoint(lexicon.entries[site].parents) for site in wanted)
    return bool(sign.sites) and is_there and (not sign.side or diagnosis.side in (None, sign.side, "bilateral"))


def _assigned(lexicon: Lexicon, findings: Sequence[Finding], claims: dict[int, list[int]]) -> Iterator[tuple[int, int]]:
    """Nothing is guessed: a sign that two diagnoses could own goes to neither, nor does one tumour get two places."""
    taken: set[int] = set()
    for index, signs in claims.items():
        masses = [at for at in signs if findings[at].concept in _MASSES]
        if masses and "cancer" in findings[index].broader and _kind(findings[index]) == "tumor":
            # Beside a mass, a nodule is not the primary.
            claims[index] = masses
            taken.update(masses)
    for index, signs in claims.items():
        diagnosis = findings[index]
        is_primary = _kind(diagnosis) == "tumor" and taken.issuperset(signs)
        rivals = [other for other in claims if _is_rival(lexicon, diagnosis, findings[other])]
        rivals = [other for other in rivals if not is_primary or _kind(findings[other]) == "tumor"]
        disputed = {at for other in rivals for at in claims[other]}
        own = [at for at in signs if at not in disputed][:_MOST_COMPARED]
        mentions = {findings[at].start for at in own}
        places = {(findings[at].sites, findings[at].side) for at in own}
        spreads = "multiple" in diagnosis.descriptors or {"lesion", "obstruction"}.isdisjoint(diagnosis.broader)
        if len(mentions) == 1 or len(places) == 1 or (spreads and diagnosis.sites):
            yield from ((index, at) for at in own)


def _is_rival(lexicon: Lexicon, one: Finding, other: Finding) -> bool:
    """It is another disease, and is placed at least as exactly. A metastasis is not the cancer that it comes from."""
    related = one.concept in (other.concept, *other.broader) or other.concept in one.broader
    if (related and _kind(one) == _kind(other)) or all("inflammation" in each.broader for each in (one, other)):
        return False
    outer = {name for site in one.sites for name in lexicon.ancestors[site]}
    return not (one.sites and outer.issuperset(other.sites))
