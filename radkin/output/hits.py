"""Answers as a terminal shows them."""

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from schemas.api.notices import Notice
from schemas.api.search import Hit, SearchResponse
from schemas.records.findings import Clause
from schemas.records.study import OLDEST

_EXCERPT = 300


def _plain(text: str) -> str:
    """One line, without the control characters by which a report could drive the terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _clause(clause: Clause) -> str:
    return ("" if clause.wanted else "without ") + _plain(clause.label_en)


def _print_hit(console: Console, number: int, hit: Hit) -> None:
    age = f"{OLDEST}+" if hit.age == OLDEST else hit.age
    person = " ".join(str(part) for part in (hit.sex, age) if part is not None)
    facts = [hit.department, hit.modality, hit.exam_month, person, hit.patient_id]
    score = "" if hit.score is None else f"  {hit.score:.2f}"
    console.print(
        Text.assemble((f"{number}. {hit.study_id}", "bold"), score, "  ", (" · ".join(filter(None, facts)), "dim"))
    )
    excerpt = _plain(hit.impression or hit.findings) or "Images without a report."
    console.print(Padding(Text(excerpt[:_EXCERPT] + "…" * (len(excerpt) > _EXCERPT)), (0, 3), expand=False))
    matched = (_plain(m.text) + ("" if m.assertion == "present" else f" ({m.assertion})") for m in hit.matches)
    if hit.matches:
        console.print(
            Padding(Text(f"Matched: {'; '.join(dict.fromkeys(matched))}"[:_EXCERPT], "cyan"), (0, 3), expand=False)
        )


def print_notices(notices: Sequence[Notice]) -> None:
    """On standard error, where they are seen even if the answer is piped away."""
    for notice in notices:
        Console(stderr=True, soft_wrap=True).print(Text(notice.text, "yellow"))


def print_response(response: SearchResponse, offset: int = 0) -> None:
    console = Console()
    if response.understood:
        console.print(Text(f"Understood as: {'; '.join(map(_clause, response.understood))}"[:_EXCERPT], "dim"))
    for number, hit in enumerate(response.hits, offset + 1):
        _print_hit(console, number, hit)
    if response.total is not None:
        console.print(f"{response.total} in all.")
    if response.note and not response.notices:
        console.print(response.note)
    print_notices(response.notices)
