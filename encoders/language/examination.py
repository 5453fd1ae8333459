"""What was examined. A report of a knee MR says "effusion", and means a knee effusion on the side of its title."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from encoders.language.lexicon_index import SPINE_REGIONS, Lexicon
from encoders.language.tokens import Source, Token, has, sentences
from encoders.language.words import lemmas
from schemas.records.study import Report

LIMB_PARTS = ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "foot")
_EXAMINED_ALONE = ("heart", "breast", "thyroid", "scrotum", "head")
_LIMBS = ("upper limb", "lower limb")
_FIRST_LINE = re.compile(r"(?:[a-z ]{4,12}:)?[^\n.:。]{3,100}")
_LONGEST_TITLE = 200


@dataclass(frozen=True)
class Examination:
    sites: tuple[str, ...] = ()
    side: str | None = None
    site_counts: Counter[str] = field(default_factory=Counter)
    """How often the text speaks of each site, or of a part of it."""


def examination_of(lexicon: Lexicon, report: Report, source: Source, body_parts: Sequence[str]) -> Examination:
    """By the report's title or technique, or else by the study's body parts."""
    spans = [(part.start, part.end) for part in report.sections if part.name == "technique"][:2]
    opening = next((part for part in report.sections if part.name == "findings"), None)
    if opening and (line := _FIRST_LINE.match(source.folded, opening.start, opening.end)):
        words = [token for sentence in sentences(lexicon, source, line.span()) for token in sentence]
        is_title = (
            any(token.name in ("scan", "radiograph") for token in words) or report.text[slice(*line.span())].isupper()
        )
        spans += [line.span()] if is_title and not has(words, {"finding", "verb"}) else []
    for start, end in spans:
        for sentence in sentences(lexicon, source, (start, min(end, start + _LONGEST_TITLE))):
            titled = takewhile(lambda token: token.text not in ("for", "to"), sentence)
            sites = [token.name for token in titled if token.kind == "site" and not lexicon.is_class(token.name)]
            if sites and not has(sentence, {"normal", "negation"}):
                sides = {token.name for token in sentence if token.kind == "side"}
                return Examination(lexicon.most_exact(sites), sides.pop() if len(sides) == 1 else None)
    named = (lexicon.terms.get(lemmas(re.sub(r"(?<=^[CTL])(?=SPINE$)", " ", part))) for part in body_parts)
    return Examination(lexicon.most_exact(name for name in named if name and lexicon.entries[name].kind == "site"))


def completed(lexicon: Lexicon, exam: Examination, tokens: Iterable[Token]) -> Examination:
    """With what the whole text shows: the one joint that it dwells on, and the one side that it names."""
    counts, sides = Counter[str](), set()
    organs = 0
    for token in tokens:
        if site := lexicon.site_of(token.kind, token.name):
            counts.update(lexicon.lineage(site))
            organs += lexicon.is_organ(site)
        elif token.kind == "side":
            sides.add(token.name)
    counts.update(outer for site in exam.sites for outer in lexicon.lineage(site))
    counts.update(["brain", "intracranial space"] if exam.sites == ("head",) else [])
    sites = exam.sites
    if not sites:
        organ = max(_EXAMINED_ALONE, key=counts.__getitem__)
        sites = (organ,) if counts[organ] >= max(4, 0.75 * organs) else ()
    if all(site in (*_LIMBS, "spine") for site in sites):
        part = max((*LIMB_PARTS, *SPINE_REGIONS), key=counts.__getitem__)
        if counts[part] >= max(2, 0.4 * organs) and (part in LIMB_PARTS or counts[part] >= 3 * _others(counts, part)):
            sites = (part,)
    limb = bool(sites) and all(is_of_limb(lexicon, site) for site in sites)
    side = exam.side or (sides.pop() if limb and len(sides) == 1 else None)
    return replace(exam, sites=sites, side=None if side == "bilateral" else side, site_counts=counts)


def _others(counts: Counter[str], region: str) -> int:
    return max(counts[other] for other in SPINE_REGIONS if other not in (region, "sacrum"))


def is_of_limb(lexicon: Lexicon, site: str) -> bool:
    return any(lexicon.is_a(site, limb) for limb in _LIMBS)


def implied_sites(lexicon: Lexicon, exam: Examination, sites: Sequence[str]) -> tuple[str, ...]:
    """The examined part, if a finding at these sites must be in it."""
    organs = [site for site in sites if lexicon.is_organ(site)]
    if any(lexicon.is_a(organ, "spine") for organ in organs):
        regions = [site for site in exam.sites if site in SPINE_REGIONS]
        named = [region for region in SPINE_REGIONS if exam.site_counts[region]]
        only = regions or (named if not any(exam.site_counts[other] for other in ("lung", "abdomen")) else [])
        return tuple(only) if len(only) == 1 and not any(map(lexicon.is_level, organs)) else ()
    if len(exam.sites) != 1:
        return ()
    (examined,) = exam.sites
    # The aorta of an abdominal CT is the abdominal aorta.
    adjectives = [lemmas(term) for term in lexicon.entries[examined].terms[:4] if not lexicon.ancestors[examined]]
    joined = (lexicon.terms.get(words + lemmas(organ)) for organ in organs for words in adjectives)
    if parts := tuple(
        name for name in joined if name and lexicon.is_a(name, examined) and lexicon.entries[name].kind == "site"
    ):
        return parts
    if not organs:
        return (examined,)
    outer = {name for organ in organs for name in lexicon.lineage(organ)}
    in_limb = lexicon.lineage(examined)
    # The distal femur is a part of the knee that is examined. A metatarsal is no part of the ankle.
    beside = any(limb in outer and limb in in_limb for limb in _LIMBS) or (examined == "shoulder" and "bone" in outer)
    return (examined,) if examined in LIMB_PARTS and beside and outer.isdisjoint((*LIMB_PARTS, "chest")) else ()


def implied_side(lexicon: Lexicon, exam: Examination, sites: Sequence[str]) -> str | None:
    """The title's side holds for what lies in the examined part."""
    organs = [site for site in sites if lexicon.is_organ(site)]
    inside = any(lexicon.is_a(organ, examined) for organ in organs for examined in exam.sites)
    limbs = all(any(is_of_limb(lexicon, site) for site in some) for some in (organs, exam.sites))
    return exam.side if inside or limbs else None
