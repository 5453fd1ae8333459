"""A faulty request, told by the option or argument that the person typed."""

from collections.abc import Sequence
from typing import Any

from schemas.errors import BadQuery

_OPTIONS = {
    "departments": "department",
    "modalities": "modality",
    "body_parts": "body_part",
    "file": "image",
    "subjects": "items",
    "finding": "grown",
    "min_mm": "grown_mm",
    "min_percent": "grown_percent",
    "max_doubling_days": "doubling_days",
}
"""Fields of requests that a command takes under another name."""


def _invoked(command: Any, words: Sequence[str]) -> Any:
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    return command


def as_typed(error: BadQuery, root: Any, words: Sequence[str]) -> str:
    """`root` is the program's Click command. A field that no option stands for is left out."""
    typed = {
        name: each.opts[0] if each.param_type_name == "option" else each.name.upper()
        for each in _invoked(root, words).params
        for name in (each.name, each.opts[0].lstrip("-").replace("-", "_"))
    }
    names = (name for field in reversed(error.field.split(".")) for name in (field, _OPTIONS.get(field)))
    return next((f"{typed[name]}: {error}" for name in names if name in typed), str(error))
