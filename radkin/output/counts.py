"""Counts on a terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from radkin.output.hits import print_phrases
from schemas.api.counts import Counts, Group

_BAR = 24


def print_counts(answer: Counts, by: str, has_rate: bool) -> None:
    console, most = Console(highlight=False), max((group.studies for group in answer.groups), default=0) or 1
    figures = ("studies", "patients", "of", "rate") if has_rate else ("studies", "patients")
    table = Table(by, *(Column(name, justify="right") for name in figures), "", box=None, pad_edge=False)

    def cells(group: Group | Counts) -> list[str]:
        rate = f"{group.studies / group.of:.1%}" if group.of else "-"
        return [f"{group.studies:,}", f"{group.patients:,}", f"{group.of:,}", rate][: len(figures)]

    for group in answer.groups:
        table.add_row(Text(group.key or "not recorded"), *cells(group), "█" * round(_BAR * group.studies / most))
    table.add_row("in all", *cells(answer), style="bold")
    print_phrases(console, answer.understood)
    console.print(table)
