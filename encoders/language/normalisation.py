"""Normalises a mention to findings: one for each of its places, named by the most specific concept."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import cast

from encoders.language import scales
from encoders.language.disambiguation import CHANGE
from encoders.language.examination import Examination, implied_side, implied_sites
from encoders.language.levels import INTERSPACES, SPACE_BELOW
from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.lexicon_index import SPINE_REGIONS, Lexicon
from encoders.language.mentions import MAX_PLACES, Mention
from encoders.language.phrases import Place
from encoders.language.sides import borrowed_side
from encoders.language.tokens import has
from schemas.records.findings import ABNORMALITY, NORMAL, Assertion, Finding, Severity, Side, Trend, scale_of
from schemas.records.study import SectionName

_LOOKS = {
    "hypodensity": "hypodense",
    "hyperdensity": "hyperdense",
    "hypoechoic area": "hypoechoic",
    "hyperechoic area": "hyperechoic",
    "anechoic area": "anechoic",
}
"""Findings that mean only a lesion with this descriptor."""
_MASSES = ("space-occupying lesion", "tumor")
"""Said by itself, each is a mass. Not all of their kinds are."""
_NOT_BONE = ("ligament", "tendon", "muscle", "nerve", "intervertebral disc", "spinal canal", "spinal cord")
"""These make the spine or the bone that is named with them a mere address."""
_SCORED_IN = {
    **{"BI-RADS": "breast", "TI-RADS": "thyroid", "Lung-RADS": "lung", "LI-RADS": "liver", "PI-RADS": "prostate"},
    **{"O-RADS": "adnexa", "VI-RADS": "bladder", "Bosniak": "kidney", "Fazekas": "white matter"},
}
_AT_A_LEVEL = {"herniation": "intervertebral disc", "herniations": "intervertebral disc", "stenosis": "spinal canal"}
_WITHOUT = {"enhancement": "nonenhancing", "calcification": "noncalcified", "displaced": "nondisplaced"}


def findings_of(lexicon: Lexicon, mention: Mention, section: SectionName, exam: Examination) -> Iterator[Finding]:
    head, descriptors, categories = mention.head, _descriptors(lexicon, mention), mention.categories()
    measures, plain = mention.measures(), head.name in (NORMAL, ABNORMALITY)
    for place in _distinct(lexicon, _places(lexicon, mention, exam)):
        sites = _at_level(lexicon, mention, place.sites)
        sites = _of_a_level(lexicon, mention, sites)
        implied = implied_sites(lexicon, exam, sites)
        if not any(map(lexicon.is_organ, sites)):
            # A region says too little to be the finding's site, and the paragraph's organ is only a hint.
            named = [site for site in implied if lexicon.ancestors[site] and head.name != NORMAL]
            sites, implied = (*sites, *named), (*implied, *(_scored(categories) or mention.topic))
        sites = lexicon.most_exact(sites)
        concept, broader = _classify(lexicon, head.name, sites)
        sites = lexicon.most_exact((*sites, lexicon.home(concept)) if lexicon.home(concept) else sites)
        around = dict.fromkeys(
            outer for site in (*sites, *implied, *mention.reaches) for outer in lexicon.lineage(site)
        )
        if not around.keys().isdisjoint(_NOT_BONE):
            around.pop("bone", None)
        if "bursa" in around:
            around.pop("joint", None)
        if "lesion" in (concept, *broader):
            broader += tuple(name for name, look in _LOOKS.items() if look in descriptors and name != concept)
        broader += ("mass",) if concept in _MASSES else ()
        meant = [] if head.kind == "word" else _defined(lexicon, mention, (concept, *broader, *categories), around)
        kinds = {name: lexicon.entries[name].kind for name in meant}
        further = (outer for name in meant if kinds[name] in SITES for outer in lexicon.lineage(name))
        # The distal radius is at the wrist, but not in the joint.
        around |= dict.fromkeys(site for site in further if site != "joint")
        if head.kind != "word":
            diagnoses = [name for name in meant if kinds[name] in HEADS]
            broader = _with_diagnoses(lexicon, (concept, *broader), diagnoses, tuple(around))
        side = place.side or next((name for name in meant if kinds[name] == "side"), None)
        side = side or borrowed_side(lexicon, sites, mention.nearby) or implied_side(lexicon, exam, tuple(around))
        yield Finding(
            concept=concept,
            start=mention.start,
            end=mention.end,
            section=section,
            assertion=cast(Assertion, head.stance),
            base=lexicon.base(concept) if lexicon.base(concept) != concept else None,
            broader=broader,
            sites=sites,
            within=tuple(site for site in around if site not in sites),
            side=cast("Side | None", side),
            size_mm=measures.get("size_mm"),
            severity=cast("Severity | None", _first(mention, "severity")),
            trend=cast("Trend | None", _first(mention, "trend")),
            descriptors=descriptors,
            category=scales.label(categories) or None,
            categories=categories,
            probable=head.probable and head.stance == "present",
            suv=measures.get("suv"),
            percent=measures.get("percent"),
            associated=tuple(dict.fromkeys(token.name for token in mention.associated)),
            words=() if plain else tuple(dict.fromkeys(token.text for token in mention.said if token.is_unknown)),
        )


def _scored(categories: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_SCORED_IN[scale] for scale in map(scale_of, categories[:1]) if scale in _SCORED_IN)


def _at_level(lexicon: Lexicon, mention: Mention, sites: tuple[str, ...]) -> tuple[str, ...]:
    """What is in the spine, or nowhere, is at the level that the text is speaking of."""
    if lexicon.is_a(mention.head.name, "spondylolisthesis") and not any(site in INTERSPACES for site in sites):
        # A vertebra slips on the one below it.
        sites = tuple(SPACE_BELOW.get(site, site) for site in sites)
    if not mention.levels or not all(lexicon.is_a(site, "spine") or lexicon.is_class(site) for site in sites):
        return sites
    own = [site for site in sites if lexicon.is_level(site)]
    if not own or not (mention.setting[1:] or any(site in own for place in mention.places for site in place.sites)):
        return (*sites, *mention.levels)
    # The L5 root that is compressed at L4-5.
    beside = [level for level in mention.levels if level in INTERSPACES and set(own) <= set(INTERSPACES[level])]
    return (*sites, *beside) if len(own) < len(sites) else sites


def _of_a_level(lexicon: Lexicon, mention: Mention, sites: tuple[str, ...]) -> tuple[str, ...]:
    """A herniation "at L4-5" is the disc's, and a stenosis the canal's, whatever causes it."""
    part = _AT_A_LEVEL.get(mention.head.text)
    if not part:
        return sites
    levels = tuple(site for site in sites if site in INTERSPACES or site in SPINE_REGIONS)
    own = {site for place in mention.places for site in place.sites}
    return (*levels, part) if levels and own.issubset(levels) and "neural foramen" not in sites else sites


def _affirmed(lexicon: Lexicon, mention: Mention) -> list[str]:
    said = (token for token in mention.attributes if token.kind in ("descriptor", "modifier", "feature", "severity"))
    return [name for token in said if mention.agrees_with(token) for name in lexicon.lineage(token.name)]


def _defined(lexicon: Lexicon, mention: Mention, kinds: tuple[str, ...], sites: Collection[str]) -> list[str]:
    """What the definitions make of a finding: a diagnosis, a further site, or the side of a liver segment."""
    beside = {name for token in mention.associated for name in lexicon.lineage(token.name)}
    return lexicon.amounts_to(dict.fromkeys((*kinds, *_affirmed(lexicon, mention), *sites)), sites, beside)


def _with_diagnoses(
    lexicon: Lexicon, kinds: tuple[str, ...], diagnoses: list[str], sites: tuple[str, ...]
) -> tuple[str, ...]:
    """All but the first of the kinds, and what the definitions make of them: a discontinuous bone is broken."""
    named = [name for diagnosis in diagnoses for name in lexicon.lineage(diagnosis)]
    if CHANGE not in lexicon.ancestors[kinds[0]]:
        named += [
            name for kind in (*kinds, *named) for name in lexicon.defined(kind, sites) if not lexicon.is_a(kind, CHANGE)
        ]
    return tuple(name for name in dict.fromkeys((*kinds, *named)) if name not in (kinds[0], ABNORMALITY, CHANGE))


def _first(mention: Mention, kind: str) -> str | None:
    return next((token.name or token.text for token in mention.attributes if token.kind == kind), None)


def _descriptors(lexicon: Lexicon, mention: Mention) -> tuple[str, ...]:
    words = [token for token in mention.attributes if token.kind in ("descriptor", "feature", "modifier")]
    denied = [token for token in words if token.stance == "absent" != mention.head.stance]
    said = [token.name for token in words if mention.agrees_with(token)]
    said += [_WITHOUT[token.name] for token in denied if token.name in _WITHOUT and token.name not in said]
    said += [_LOOKS[mention.head.name]] if mention.head.name in _LOOKS else []
    lineages = [name for word in said for name in lexicon.lineage(word) if lexicon.entries[name].kind != "finding"]
    return tuple(name for name in dict.fromkeys(lineages) if name != "altered signal")


def _places(lexicon: Lexicon, mention: Mention, exam: Examination) -> list[Place]:
    concept = mention.head.name
    home = lexicon.home(concept)
    if mention.places:
        setting = mention.setting[0] if mention.setting else Place()
        topical = not mention.follows_finding
        places = [_complete(lexicon, place, setting, home, topical=topical) for place in mention.places[:MAX_PLACES]]
        places = [exact for place in places for exact in _as_explained(lexicon, mention, place)][:MAX_PLACES]
    else:
        places = [_complete(lexicon, Place(), setting, home) for setting in mention.setting[:MAX_PLACES] or [Place()]]
    places = [_beside(lexicon, concept, place) for place in _share_tissue(lexicon, places)]
    usual = home or _usual_site(lexicon, concept, exam)
    for index, place in enumerate(places):
        if usual and not home and _strayed(lexicon, mention, place, usual):
            places[index] = Place((usual,), place.side)
        elif home or (usual and not _names_organ(lexicon, place, usual)):
            places[index] = replace(place, sites=(*place.sites, usual))
    return places


def _as_explained(lexicon: Lexicon, mention: Mention, place: Place) -> list[Place]:
    """ "A right upper lobe mass, likely a lung neoplasm": the neoplasm is where the mass is."""
    inside = [
        other
        for other in (mention.explains.places if mention.explains else ())
        if place.side in (None, other.side)
        and all(any(lexicon.is_a(exact, site) for exact in other.sites) for site in place.sites)
    ]
    return inside or [place]


def _share_tissue(lexicon: Lexicon, places: list[Place]) -> list[Place]:
    """In "mediastinal and hilar lymph nodes", both places hold nodes."""
    ends = (*(places[0].sites[:1] if places[0].sites[1:] else ()), *places[-1].sites)
    tissues = tuple(site for site in ends if lexicon.entries[site].kind == "tissue")
    if not places[1:] or not tissues or set(tissues).issuperset(places[-1].sites):
        return places
    return [Place((*place.sites, *tissues), place.side) for place in places]


def _beside(lexicon: Lexicon, concept: str, place: Place) -> Place:
    """An effusion "at the lung base" is pleural: the lung's entry names the pleura as its stand-in."""
    usual = lexicon.entries[concept].usual
    organs = [name for site in place.sites for name in lexicon.lineage(site)]
    stand_ins = [
        other for name in organs if name not in usual for other in lexicon.entries[name].usual if other in usual
    ]
    return Place((stand_ins[0],), place.side) if stand_ins else place


def _strayed(lexicon: Lexicon, mention: Mention, place: Place, usual: str) -> bool:
    """In 心影增大，少量积液 the fluid is pleural: a neighbour that was named last does not displace the usual site."""
    is_borrowed = mention.follows_finding and place.sites and not any(stated.sites for stated in mention.places)
    if not mention.head.han or not is_borrowed:
        return False
    region, sites = lexicon.lineage(usual)[-1], place.sites
    inside = has(mention.phrase.tokens, {"preposition", "member"}) or mention.phrase.joiner in ("with", "link")
    return not inside and all(lexicon.is_a(site, region) and not lexicon.is_a(site, usual) for site in sites)


def _names_organ(lexicon: Lexicon, place: Place, usual: str) -> bool:
    """A zone leaves the organ open, and so does a whole region, as in "chest X-ray"."""
    regions = () if place.side else lexicon.ancestors[usual]
    return any(lexicon.entries[site].kind != "zone" and site not in regions for site in place.sites)


def _complete(lexicon: Lexicon, place: Place, setting: Place, home: str, *, topical: bool = False) -> Place:
    """Takes the site or side that the phrase omits from its context, unless the finding belongs elsewhere."""
    organs = tuple(site for site in setting.sites if lexicon.entries[site].kind != "zone")
    if place.sites and all(lexicon.entries[site].kind == "tissue" for site in place.sites) and (place.side or topical):
        return Place((*organs, *place.sites), place.side or setting.side)
    if levels := lexicon.levels_for(place.sites or ([home] if home else []), organs):
        return Place((*levels, *place.sites), place.side)
    if any(lexicon.entries[site].kind != "zone" for site in place.sites):
        inside = any(lexicon.is_a(site, organ) for site in place.sites for organ in organs)
        return Place(place.sites, place.side or (setting.side if inside or not organs else None))
    if home and not any(lexicon.is_a(organ, home) or lexicon.is_a(home, organ) for organ in organs):
        paired = not organs and not lexicon.is_a(home, "heart")
        return Place(place.sites, place.side or (setting.side if paired else None))
    side = place.side or (None if "parenchyma" in place.sites else setting.side)
    return Place((*organs, *place.sites) if place else setting.sites, side)


def _usual_site(lexicon: Lexicon, concept: str, exam: Examination) -> str:
    def evidence(site: str) -> int:
        return sum(exam.site_counts[name] for name in lexicon.lineage(site)[:2])

    best = max(lexicon.entries[concept].usual, key=evidence, default="")
    return best if best and evidence(best) else ""


def _distinct(lexicon: Lexicon, places: list[Place]) -> list[Place]:
    """Left and right become bilateral."""
    sides: dict[tuple[str, ...], set[str]] = {}
    for place in places:
        sides.setdefault(lexicon.most_exact(place.sites), set()).update([place.side] if place.side else [])
    return [Place(sites, "bilateral" if len(said) > 1 else next(iter(said), None)) for sites, said in sides.items()]


def _classify(lexicon: Lexicon, concept: str, sites: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Enlargement at the heart is cardiomegaly, and an adenocarcinoma in the lung is a lung cancer."""
    tissues = tuple(site for site in sites if lexicon.entries[site].kind == "tissue")
    if tissues and lexicon.is_a(concept, CHANGE):
        # The change is the tissue's alone, not that of the organ which holds it.
        named = [name for kind in lexicon.lineage(concept) for name in lexicon.defined(kind, tissues)]
        return (named[0], ()) if named else (concept, ())
    if not lexicon.entries[concept].defined:
        concept = next(iter(lexicon.defined(concept, sites)), concept)
    kinds = list(lexicon.lineage(concept))
    for kind in tuple(kinds):
        kinds += [name for defined in lexicon.defined(kind, sites) for name in lexicon.lineage(defined)]
    return concept, tuple(kind for kind in dict.fromkeys(kinds) if kind not in (concept, ABNORMALITY, CHANGE))
