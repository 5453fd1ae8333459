"""Counts as CSV."""

from collections.abc import Mapping, Sequence

from schemas.api.counts import By, Group, Totals
from services.research.export import BYTE_ORDER_MARK, Download, csv_lines

_COLUMNS = ("by", "key", "studies", "patients", "of", "rate", "notices")


def as_csv(totals: Totals, groups: Mapping[By, Sequence[Group]]) -> Download:
    """The first row is the whole. Every row has the notices, so that they survive sorting and copying."""
    notices = " ".join(notice.text for notice in totals.notices)
    whole = Group(key="all", studies=totals.studies, patients=totals.patients, of=totals.of)
    rows = [
        [by, each.key or "unknown", each.studies, each.patients, each.of, _rate(each), notices]
        for by, some in [("all", [whole]), *groups.items()]
        for each in some
    ]
    return Download(iter([BYTE_ORDER_MARK + csv_lines([_COLUMNS, *rows])]), totals.notices)


def _rate(group: Group) -> str:
    return f"{group.studies / group.of:.6f}" if group.of else ""
