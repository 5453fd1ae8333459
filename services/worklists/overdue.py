"""When a follow-up is overdue. Only a feed that would have brought it can show that it was not done. Pure functions.

Days are the ordinals of real dates.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from ingest.worklists.feed_days import WHOLE_FEED
from schemas.periods import first_day

Lateness = Literal["in time", "unconfirmed", "overdue"]

_SILENT_DAYS = 10
"""Longer than a holiday week with its weekends."""
_MONTH, _STEADY_DAYS, _STEADY_STUDIES = 28, 15, 100
_WEEK, _RESUMED_DAYS = 7, 3


def gaps(studies: Mapping[int, int], today: int) -> Iterator[tuple[int, int]]:
    """The first and last day of each silence in a steady stream. A stray study does not end one.

    Silence says nothing in a stream that has only a study now and then.
    """
    days = sorted(day for day in studies if day <= today)
    began: int | None = None
    for index, (day, following) in enumerate(zip(days, [*days[1:], today + 1], strict=False)):
        if began and bisect_left(days, day + _WEEK) - index >= _RESUMED_DAYS:
            yield began, day - 1
            began = None
        if not began and following - day > _SILENT_DAYS:
            month = days[bisect_left(days, day - _MONTH + 1) : index + 1]
            if len(month) >= _STEADY_DAYS and sum(studies[each] for each in month) >= _STEADY_STUDIES:
                began = day + 1
    if began:
        yield began, today


class Calendar:
    def __init__(self, streams: Mapping[str, Mapping[int, int]], today: int, grace_days: int) -> None:
        self._streams, self._today, self._grace = streams, today, grace_days
        self._newest = max((day for day in streams.get(WHOLE_FEED, ()) if day <= today), default=0)
        self._gaps: dict[str, list[tuple[int, int]]] = {}
        self._months: dict[object, bool] = {}

    def _gaps_of(self, stream: str) -> list[tuple[int, int]]:
        if stream not in self._gaps:
            self._gaps[stream] = list(gaps(self._streams.get(stream, {}), self._today))
        return self._gaps[stream]

    def lateness(self, day: int, least_days: int, most_days: int, streams: Iterable[str]) -> Lateness:
        """Of a follow-up that a study of this day asked for, and that none has met."""
        first, last = max(day + least_days - self._grace, day), day + most_days + self._grace
        if self._today <= last:
            return "in time"
        has_gap = any(began <= last and first <= ended for stream in streams for began, ended in self._gaps_of(stream))
        return "unconfirmed" if has_gap or self._newest <= last else "overdue"

    def is_overdue_on_any_day(self, month: str, least_days: int, most_days: int, streams: tuple[str, ...]) -> bool:
        """Whatever the study's day in its month. This settles most old entries without unmasking a day."""
        if (key := (month, least_days, most_days, streams)) not in self._months:
            first = first_day(month).toordinal()
            self._months[key] = self.lateness(first, least_days, most_days + 30, streams) == "overdue"
        return self._months[key]
