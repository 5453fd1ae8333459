"""Real months and days. A month is written as `2024-03`, which sorts as text."""

from calendar import monthrange
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date


def month_of(day: date) -> str:
    return day.isoformat()[:7]


def first_day(month: str) -> date:
    return date.fromisoformat(f"{month}-01")


def last_day(month: str) -> date:
    first = first_day(month)
    return first.replace(day=monthrange(first.year, first.month)[1])


def months_after(month: str, n: int) -> str:
    year, index = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + n, 12)
    return f"{year:04}-{index + 1:02}"


def months_until(months: Collection[str], most: int) -> list[str]:
    """Every month from the first of these to the last, or only the latest `most` of them."""
    latest = [months_after(max(months), -n) for n in reversed(range(most))] if months else []
    return [month for month in latest if month >= min(months)]


def whole_months(first: date | None, last: date | None) -> tuple[date | None, date | None]:
    """The shortest range of whole months that holds this one. None leaves an end open."""
    return first and first.replace(day=1), last and last_day(month_of(last))


@dataclass(frozen=True)
class Period:
    """When studies were really made, in terms that the ledger can filter by without knowing any real day."""

    first_month: str
    last_month: str
    cut_months: tuple[str, ...] = ()
    """The months at its ends that it covers only in part."""
    in_cut_months: tuple[str, ...] = ()
    """The ids of those months' studies that it does cover."""

    @property
    def is_listed(self) -> bool:
        """Whether it has no whole month, so that `in_cut_months` holds all of its studies."""
        between = first_day(self.last_month) - last_day(self.first_month)
        return {self.first_month, self.last_month} == set(self.cut_months) and between.days <= 1
