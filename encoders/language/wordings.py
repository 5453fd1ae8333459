"""The other ways in which a report may say what a cohort's phrase names: by the parts of a term, or by its words."""

from collections.abc import Sequence

from encoders.language import tags
from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.lexicon_index import Lexicon
from encoders.language.tokens import CONTENT, Token, has, parts_of
from encoders.language.words import root
from schemas.records.findings import ABNORMALITY

_MOST_WORDINGS = 8
_MOST_COMPLETIONS = 300
_VAGUE = frozenset({ABNORMALITY, "lesion"})

Group = tuple[str, ...]
"""Tags of which a statement needs one."""


def wordings_of(lexicon: Lexicon, concept: str, typed: str) -> list[list[Group]]:
    """A finding's terms, each as its parts, which a report may give in any order: "the foramen is narrowed"."""
    terms = lexicon.entries[concept].terms
    # "Non-Hodgkin lymphoma" has every part of "Hodgkin lymphoma".
    if any(lexicon.knows(f"non-{term}") for term in terms):
        return []
    wordings = {frozenset(groups): groups for term in (typed, *terms) if (groups := _parts(lexicon, concept, term))}
    return [groups for key, groups in wordings.items() if not any(other < key for other in wordings)][:_MOST_WORDINGS]


def _parts(lexicon: Lexicon, concept: str, term: str) -> list[Group]:
    """None unless they mean the whole. Multiple sclerosis is no kind of sclerosis."""
    cut = parts_of(lexicon, term)
    parts = [part for part in cut if part.kind in CONTENT and part.name != ABNORMALITY]
    # The letter of "type A" is read as an article, and the other parts fit any type.
    if len(parts) < 2 or has(cut, {"negation", "not", "normal", "doubt"}) or any(part.text == "a" for part in cut):
        return []
    kinds, home = set(lexicon.ancestors[concept]) - _VAGUE, lexicon.home(concept)
    head = next((part for part in reversed(parts) if part.kind in HEADS and part.name in kinds), None)
    rest = sorted((part for part in parts if part is not head), key=lambda part: part.kind != "word")
    if any(part.name == concept or (part.han and len(part.text) == 1 and part.name != home) for part in rest):
        return []
    placed = not home or any(part.kind in SITES and lexicon.is_a(part.name, home) for part in parts)
    telling = any(part.kind == "word" and lexicon.is_rare(part.text) for part in parts)
    if not (telling and not has(parts, HEADS) if head is None else placed or telling):
        return []
    return [*([(tags.concept(head.name),)] if head else []), *(group for part in rest for group in _groups(part))]


def _groups(part: Token) -> list[Group]:
    if part.kind == "word":
        return [(word,) for word in tags.wanted_words(part.text)]
    return [((tags.site if part.kind in SITES else tags.quality)(part.name),)]


def site_groups(lexicon: Lexicon, site: str, typed: str, beside: Sequence[str]) -> list[Group]:
    """The site, or else all the words of its name: "the neck of the left femur" is a femoral neck."""
    own = tags.site(site)
    if site in tags.IMPLIED_PARTS and any(_is_exact(lexicon, other) for other in beside):
        return [(own, tags.WHOLE_ORGAN)]
    parts = [part for part in parts_of(lexicon, typed if " " in typed else site) if part.kind in CONTENT]
    outer = [tags.site(name) for name in lexicon.ancestors[site] if _is_exact(lexicon, name)]
    if len(parts) < 2 or not outer or lexicon.is_level(site) or has(parts, {"severity", "side", "trend", "normal"}):
        return [(own,)]
    if any(part.name == site for part in parts):
        return [(own,)]
    others = (
        [tags.position(part.name)]
        if part.kind == "modifier"
        else [*_groups(part)[0], *tags.wanted_words(part.text)[:1]]
        for part in parts
    )
    return [tuple(dict.fromkeys((own, *group))) for group in (outer, *others)]


def _is_exact(lexicon: Lexicon, site: str) -> bool:
    """It is an organ or a part of one, and no region."""
    return lexicon.is_organ(site) and bool(lexicon.ancestors[site])


def word_groups(lexicon: Lexicon, text: str) -> list[Group]:
    """A prefix also stands for the entries that have such a term, so that it finds them in either language."""
    if not text.endswith("*"):
        return [(word,) for word in tags.wanted_words(text)]
    prefix = text[:-1]
    terms = {term[0]: name for term, name in lexicon.terms.items() if len(term) == 1 and term[0].startswith(prefix)}
    entries = [lexicon.entries[name] for name in dict.fromkeys(terms.values())]
    named = [tags.concept(entry.name) for entry in entries if entry.kind in HEADS]
    named += [tags.site(entry.name) for entry in entries if entry.kind in SITES]
    roots = {root(word) for word in (prefix, *terms) if not root(word).startswith(prefix)}
    return [(f"w:{text}", *(f"w:{bare}" for bare in sorted(roots)), *named[:_MOST_COMPLETIONS])]
