"""Follow-up and report quality."""

from pydantic import Field

from schemas.settings.base import Described


class WorklistSettings(Described):
    follow_up_grace_days: int = Field(30, ge=0, le=365)
    """How long after the end of its interval a follow-up becomes overdue."""
    follow_up_default_months: float = Field(3, gt=0, le=60)
    """The interval of a follow-up whose report gives none."""
