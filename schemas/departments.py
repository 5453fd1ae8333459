"""Departments are shown as the site spells them, and compared without regard to case, width or spacing."""

import unicodedata
from collections.abc import Mapping, Sequence

UNASSIGNED = "unassigned"
MAX_LENGTH = 64


def _tidy(name: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFKC", name))
    return " ".join(printable.split())[:MAX_LENGTH]


def department_key(name: str) -> str:
    return _tidy(name).casefold()[:MAX_LENGTH]


def department_name(name: str, aliases: Mapping[str, Sequence[str]]) -> str:
    key = department_key(name)
    for department, spellings in aliases.items():
        if key in map(department_key, (department, *spellings)):
            return _tidy(department)
    return _tidy(name) or UNASSIGNED
