"""Body parts and modalities as DICOM terms, from whatever words a source or a user has for them."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib.resources import files

_TABLE = tomllib.loads(files(__package__).joinpath("codes.toml").read_text("utf-8"))


class _Words:
    """Finds the terms that a text's words stand for. Latin words match whole; Chinese has no word breaks."""

    def __init__(self, synonyms: Mapping[str, list[str]], compounds: Mapping[str, list[str]]) -> None:
        self._terms = {word: [term] for term, words in synonyms.items() for word in (term.lower(), *words)}
        self._terms |= compounds
        longest_first = sorted(self._terms, key=len, reverse=True)
        self._pattern = re.compile(
            "|".join(f"(?<![a-z]){word}(?![a-z])" if word.isascii() else word for word in longest_first)
        )

    def terms(self, text: str) -> Iterator[str]:
        # Scanners write protocol names as `AbdomenRoutine` or `HEAD_WO`.
        text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
        for word in self._pattern.findall(re.sub(r"[\W_]+", " ", text.lower())):
            yield from self._terms[word]


_BODY_PARTS = _Words(_TABLE["body_parts"], _TABLE["compounds"] | {phrase: [] for phrase in _TABLE["neither"]})
_MODALITIES = _Words(_TABLE["modalities"], {})


def body_parts(*texts: str) -> tuple[str, ...]:
    """The body parts that the texts name, each once, in the order of first mention."""
    return tuple(dict.fromkeys(term for text in texts for term in _BODY_PARTS.terms(text)))


def with_subparts(parts: Iterable[str]) -> tuple[str, ...]:
    """What a filter on these terms should accept: SPINE also finds LSPINE."""
    return tuple(dict.fromkeys(term for part in parts for term in (part, *_TABLE["subparts"].get(part, ()))))


def with_wholes(parts: Collection[str]) -> tuple[str, ...]:
    """The terms whose filters find a study of these parts: LSPINE is also found by SPINE."""
    wholes = (whole for whole, subparts in _TABLE["subparts"].items() if any(part in subparts for part in parts))
    return tuple(dict.fromkeys((*parts, *wholes)))


def modality(text: str) -> str:
    """The DICOM modality that the text names, or an empty string."""
    named = set(_MODALITIES.terms(text))
    return next((term for term in _TABLE["modalities"] if term in named), "")
