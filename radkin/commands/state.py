"""Seeing how the site stands."""

from typing import Annotated

import typer

from radkin.session import open_site

app = typer.Typer()
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def status(as_json: AsJson = False) -> None:
    """Count the studies that are searchable, waiting and set aside."""
    with open_site() as site, site.ledger.read() as db:
        from stores.ledger import summary

        counts = summary.status(db)
    if as_json:
        print(counts.model_dump_json(indent=2))
        return
    for name, count in counts:
        print(f"{name.replace('_', ' '):<14}{'none' if count is None else count:>8}")


@app.command()
def review(
    item: Annotated[str | None, typer.Argument(help="A quarantined item: print the path that it came from.")] = None,
    limit: int = 100,
    as_json: AsJson = False,
) -> None:
    """List the quarantine and the conflicts of pairing, with their reasons."""
    with open_site() as site:
        from radkin.session import operator
        from search_api import administration

        if item:
            print(administration.origin(site, operator(), item))
            return
        waiting = administration.waiting_for_review(site, operator(), limit)
    if as_json:
        print(waiting.model_dump_json(indent=2))
        return
    for entry in waiting.quarantine:
        print(f"Quarantined {entry.id} ({entry.source}, {entry.arrived_at:%Y-%m-%d %H:%M} UTC): {entry.reason}")
    for conflict in waiting.conflicts:
        print(f"Kept apart {conflict.study_id} and {conflict.other_study_id}: {conflict.reason}")
    if waiting.quarantine:
        print("`radkin review ID` tells which file it was. The path may hold a name, so that is audited.")
    elif not waiting.conflicts:
        print("Nothing waits for review.")
