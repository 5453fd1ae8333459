"""A report's current text, from all the versions that have been sent of it."""

from collections.abc import Sequence
from datetime import datetime

from schemas.identified import ReportStatus, ReportVersion

_STANDING = {ReportStatus.PRELIMINARY: 0, ReportStatus.FINAL: 1, ReportStatus.CORRECTED: 2}


def _issued(version: ReportVersion) -> datetime:
    return version.issued_at or datetime.min


def _words(text: str) -> str:
    return " ".join(text.split())


def surviving(versions: Sequence[ReportVersion]) -> list[ReportVersion]:
    """A withdrawal ends every version but those that the source dates after it."""
    ends = [v.issued_at or datetime.max for v in versions if v.status is ReportStatus.WITHDRAWN]
    written = [v for v in versions if v.status is not ReportStatus.WITHDRAWN and v.text.strip()]
    return [v for v in written if not ends or _issued(v) > max(ends)]


def current(versions: Sequence[ReportVersion]) -> list[ReportVersion]:
    """The version that stands, then its addenda; none if the report is withdrawn.

    Status decides, then the source's own time, and only then the order of `versions`, which is that of arrival.
    """
    left = surviving(versions)
    wholes = sorted((v for v in left if v.status in _STANDING), key=lambda v: (_STANDING[v.status], _issued(v)))
    standing = wholes[-1:]
    for addendum in sorted((v for v in left if v.status is ReportStatus.ADDENDUM), key=_issued):
        text = _words(addendum.text)
        # Many systems send the whole report again with its addendum, or the addendum again inside a correction.
        if not any(text in _words(part.text) for part in standing):
            standing = [*(part for part in standing if _words(part.text) not in text), addendum]
    return standing
