"""Departments are shown as the site spells them, and compared without regard to case, width or spacing."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from rapidfuzz.distance import OSA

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


def is_slip_for(typed: str, known: str) -> bool:
    """Whether one key looks like a mistyping of the other, and not like its sister department.

    Sisters differ in a number, a letter of an acronym or a Chinese character: `ward 2`, `sicu`, `胸内科`.
    """
    ours, theirs = (re.findall(r"[a-z]+|\d+|[^\W_]", key) for key in (typed, known))
    if "".join(ours) == "".join(theirs):
        return typed != known
    differing = [(one, other) for one, other in zip(ours, theirs, strict=False) if one != other]
    if len(ours) != len(theirs) or len(differing) != 1:
        return False
    one, other = differing[0]
    is_word = other.isalpha() and (len(other) >= 5 or (len(other) == 4 and set(one) == set(other)))
    return is_word and OSA.distance(one, other) == 1
