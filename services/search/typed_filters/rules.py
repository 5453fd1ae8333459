"""What a rule for a typed filter is."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

Fields = dict[str, Any]
"""Fields of `Filters`."""


class Rule(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    """It is searched for in one stretch between commas, so `^` and `$` are the ends of that."""
    fields: Callable[[re.Match[str], date], Fields | None]
    """From the match and today's date. None if the words are no filter after all."""


def words(pattern: str) -> re.Pattern[str]:
    """It matches neither inside an English word or a number, nor in a compound such as "CT-guided"."""
    edge = r"(?:(?<![a-z\d])(?<![a-z\d][-/.])|(?![a-z\d]))", r"(?:(?![-/.]?[a-z\d])|(?<![a-z\d]))"
    return re.compile(f"{edge[0]}(?:{pattern}){edge[1]}", re.IGNORECASE)
