"""What a source's settings say about its files."""

import re
from dataclasses import dataclass

from charset_normalizer import CharsetMatch, from_bytes

from schemas.errors import Refuse
from schemas.settings import Source

_LIKELY = ["utf_8", "gb18030", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Dialect:
    encoding: str | None = None
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February."""
    accession_field: str | None = None
    """An HL7 field such as `OBR-3`, a column's name or a header's label."""

    @classmethod
    def of(cls, source: Source) -> "Dialect":
        return cls(source.encoding, source.day_first, source.accession_field)


def is_text(head: bytes) -> bool:
    return (
        head.startswith((b"\xff\xfe", b"\xfe\xff"))
        or len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) <= len(head) // 200
    )


def decode(data: bytes, encoding: str | None) -> str:
    try:
        text = data.decode(encoding) if encoding else str(_likeliest(data))
    except (ValueError, LookupError):
        raise Refuse(
            "The text is damaged, or in another character set: save it as UTF-8 or set the source's encoding."
        ) from None
    return text.removeprefix("\ufeff").replace("\0", "")


def _likeliest(data: bytes) -> CharsetMatch:
    # Left to its defaults the library gives up on text that is mostly ids and rules, as an HL7 message is,
    # and takes sound UTF-8 with one accent for cp1252.
    return min(from_bytes(data, cp_isolation=_LIKELY, threshold=1.0), key=lambda match: match.encoding != "utf_8")
