"""Seeing how the site stands."""

from typing import Annotated

import typer

from radkin.startup import open_context, operator

app = typer.Typer()
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def status(as_json: AsJson = False) -> None:
    """Count the studies that are searchable, waiting and set aside."""
    # Compose's `migrate` service begins a site with this command.
    with open_context(may_begin=True) as context, context.ledger.read() as db:
        from stores.ledger.monitoring import summary
        from stores.ledger.notifications import notifications

        counts = summary.status(db)
        failing = notifications.count_failing(db)
        notice = summary.hidden(db).notice if counts.hidden else None
    if as_json:
        print(counts.model_dump_json(indent=2))
        return
    for name, count in counts:
        print(f"{name.replace('_', ' '):<14}{'none' if count is None else count:>8}")
    if notice:
        print(notice)
    if failing:
        print(f"Notifications that fail: {failing}. `radkin notify list` says why.")


@app.command()
def nights(as_json: AsJson = False) -> None:
    """Show the summaries of the last nightly runs."""
    with open_context() as context:
        from services.admin import status

        activity = status.recent_activity(context, operator())
    lines = [
        f"{night.ended_at:%Y-%m-%d %H:%M} UTC: {night.received} received, {night.paired} paired, "
        f"{night.waiting} waiting, {night.refused} refused."
        for night in activity.nights
    ]
    print(
        activity.model_dump_json(indent=2, include={"nights"})
        if as_json
        else "\n".join(lines) or "No night has ended yet."
    )
