"""Sentences for people. Each is English text that keeps its id and its values, so that a page can translate it."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, Self

Locale = Literal["en", "zh"]


class Message(str):
    """`Message("Row {number}", number=3)` is the string "Row 3". A value may be a message, but never an identifier."""

    id: str
    values: dict[str, str | float]

    def __new__(cls, message_id: str, /, **values: object) -> Self:
        kept = {name: value if isinstance(value, int | float) else str(value) for name, value in values.items()}
        return cls.worded(message_id.format_map(kept) if kept else message_id, message_id, kept)

    @classmethod
    def worded(cls, text: str, message_id: str, values: dict[str, str | float]) -> Self:
        """For English text that is finished already."""
        message = str.__new__(cls, text)
        message.id, message.values = message_id, values
        return message

    def __str__(self) -> Self:
        """So `str(error)` gives an error's message with its id and values."""
        return self


_LOCATED = Message("{place}: {reason}")
_PLACES = re.compile(r"^(?:[A-Z][a-z]+ \d+(?: of sheet \d+)?: )+")


def located(place: str, reason: object) -> Message:
    """A reason after the place or the field that it is about, as in "Row 3: The report's text is empty."."""
    return Message(_LOCATED, place=place, reason=reason)


def cause_of(reason: str) -> str:
    """A reason without its place. The first release stored both as one plain sentence."""
    if isinstance(reason, Message) and reason.id == _LOCATED:
        return cause_of(str(reason.values["reason"]))
    return reason if isinstance(reason, Message) and reason.values else Message(_PLACES.sub("", reason))


def in_place_of(earlier: str | None, reason: str) -> str:
    """A new reason at an earlier one's place: row 7 of a table is row 2 when it is read again alone."""
    if isinstance(earlier, Message) and earlier.id == _LOCATED:
        return located(str(earlier.values["place"]), in_place_of(str(earlier.values["reason"]), cause_of(reason)))
    return reason


def _fields(value: object) -> object:
    if isinstance(value, Message):
        return {"text": value, "id": value.id, "values": {name: _fields(each) for name, each in value.values.items()}}
    return value


def dumps(text: str) -> str:
    """For storage. A sentence without values is its own id, and is stored as it is."""
    return json.dumps(_fields(text)) if isinstance(text, Message) and text.id != text else text


def loads(stored: str) -> Message:
    if not stored.startswith('{"text": '):
        return Message(stored)
    message: Message = json.loads(stored, object_hook=_restored)
    return message


def _restored(fields: dict[str, Any]) -> object:
    return Message.worded(fields["text"], fields["id"], fields["values"]) if "values" in fields else fields


_FAULTS = {
    "missing": Message("It must be filled in."),
    "extra_forbidden": Message("There is no such field."),
    "string_too_short": Message("It needs at least {min_length} characters."),
    "string_too_long": Message("It can have at most {max_length} characters."),
    "too_short": Message("It needs at least {min_length} entries."),
    "too_long": Message("It can have at most {max_length} entries."),
    "greater_than": Message("It must be more than {gt}."),
    "greater_than_equal": Message("It must be at least {ge}."),
    "less_than": Message("It must be less than {lt}."),
    "less_than_equal": Message("It must be at most {le}."),
    **dict.fromkeys(("int_parsing", "int_from_float", "int_type"), Message("It must be a whole number.")),
    **dict.fromkeys(("float_parsing", "float_type", "finite_number"), Message("It must be a number.")),
    **dict.fromkeys(("literal_error", "enum"), Message("It must be one of these: {expected}.")),
    **dict.fromkeys(
        ("date_parsing", "date_from_datetime_parsing", "date_from_datetime_inexact"),
        Message("It must be a date, written as YYYY-MM-DD."),
    ),
}


def plain_fault(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as a sentence for someone who is no programmer."""
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    kind = "missing" if fault.get("ctx", {}).get("min_length") == 1 else fault["type"]
    message_id = _FAULTS.get(kind, Message("It is not valid."))
    limits = {name: str(value) for name, value in fault.get("ctx", {}).items() if f"{{{name}}}" in message_id}
    # Pydantic ends a list of choices with an English "or".
    return Message(message_id, **{name: value.replace("' or '", "', '") for name, value in limits.items()})
