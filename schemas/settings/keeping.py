"""What a site keeps, and for how long."""

from typing import Annotated

from pydantic import BaseModel, Field

from schemas.settings.base import Table

EVERY_DEPARTMENT = "*"


class OptOut(Table):
    id: str
    issuer: str


class Exclusions(Table):
    patients: tuple[str | OptOut, ...] = ()
    """An id alone stands for that id under every issuer."""
    departments: tuple[str, ...] = ()
    modalities: tuple[str, ...] = ()


class KeepingSettings(BaseModel):
    retention_days: dict[str, Annotated[int, Field(ge=1, le=100_000)]] = Field(default_factory=dict)
    """By department, with `*` for the others. A study without a rule is kept for good."""
    exclude: Exclusions = Exclusions()
