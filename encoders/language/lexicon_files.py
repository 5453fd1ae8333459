"""Reads a lexicon file: `[kind]` headings, then lines of `English terms | Chinese terms | relations`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from encoders.language.words import lemmas
from schemas.errors import Misconfigured

HEADS = frozenset({"finding", "feature"})
SITES = frozenset({"site", "tissue", "zone"})
CONCEPTS = HEADS | SITES | {"descriptor", "modifier"}
CLOSED = frozenset({"side", "severity", "trend", "bound"})
"""Kinds whose entries the code knows by name: a site can add terms to them, but no entries."""
CUES = frozenset(
    {"negation", "negation_after", "not", "doubt", "doubt_after", "past", "past_after", "question", "normal"}
    | {"likely", "likely_after", "contrast", "link", "with", "and", "or", "comma", "colon"}
    | {"preposition", "verb", "seen", "article", "earlier", "member", "landmark", "landmark_after", "filler", "word"}
)
RULES = frozenset({"abbreviation", "definition"})
"""Kinds whose lines are no entries, but speak of entries. Several lines may begin alike."""
KINDS = CONCEPTS | CLOSED | CUES | RULES | {"shorthand"}
_RELATIONS = re.compile(r"(?P<defined>=)?(?P<parents>[^=@~]*)(?:@(?P<home>[^=@~,]+))?(?:~(?P<usual>[^=@~]+))?")


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    """The first English term."""
    label_zh: str
    terms: tuple[str, ...]
    parents: tuple[str, ...]
    """The broader entries; or, for a shorthand, abbreviation or definition, the entries that it stands for."""
    home: str
    """The site that a finding implies."""
    defined: bool
    """The finding means exactly its first parent at its home: cardiomegaly is enlargement of the heart."""
    usual: tuple[str, ...]
    """The sites to assume where a report names none; or what must be near, for an abbreviation to have this sense."""
    origin: str

    def fault(self, problem: str) -> Misconfigured:
        return Misconfigured(f"{self.origin}: {problem}")


def read_entries(path: Path) -> Iterator[Entry]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise Misconfigured(f"Lexicon {path} cannot be read: {error.strerror}.") from None
    kind = ""
    for number, raw in enumerate(lines, 1):
        origin = f"Lexicon {path}, line {number}"
        try:
            line = raw.decode("utf-8-sig").partition("#")[0].strip()
        except UnicodeDecodeError:
            raise Misconfigured(f"{origin}: save the file as UTF-8.") from None
        if line.startswith("["):
            kind = line.strip("[]")
            if kind not in KINDS:
                raise Misconfigured(f"{origin}: a heading must be one of {', '.join(sorted(KINDS))}.")
        elif line and not kind:
            raise Misconfigured(f"{origin}: put a heading such as [finding] before the first entry.")
        elif line:
            yield _entry(kind, line, origin)


def _entry(kind: str, line: str, origin: str) -> Entry:
    columns = line.split("|")
    if len(columns) not in (2, 3):
        raise Misconfigured(f"{origin}: write `English terms | Chinese terms | relations`.")
    english, chinese = _items(columns[0], ";"), _items(columns[1], ";")
    if not english or not all(map(lemmas, english + chinese)):
        raise Misconfigured(f"{origin}: an entry starts with its English name, and every term needs a word.")
    relations = _RELATIONS.fullmatch("".join(columns[2:]).strip())
    if not relations or (relations["defined"] and not (relations["home"] and relations["parents"].strip())):
        raise Misconfigured(f"{origin}: write relations as `parent, parent @ site`, `= parent @ site` or `~ site`.")
    return Entry(
        kind=kind,
        name=english[0],
        label_zh=chinese[0] if chinese else english[0],
        terms=english + chinese,
        parents=_items(relations["parents"], ","),
        home=(relations["home"] or "").strip(),
        defined=bool(relations["defined"]),
        usual=_items(relations["usual"] or "", ","),
        origin=origin,
    )


def _items(text: str, separator: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.replace("；", ";").split(separator) if item.strip())
