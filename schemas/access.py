"""Who is asking."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    READER = "reader"
    ADMIN = "admin"


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    departments: tuple[str, ...] = ()
    """Those granted to a reader. An admin sees every department."""
