"""Training a model, judging it, and swapping it for the live one."""

from pathlib import Path
from typing import Annotated

import typer

from radkin.commands import gold
from radkin.session import open_site, operator

app = typer.Typer()
kept = typer.Typer(help="List the models and index versions, or manage one.", invoke_without_command=True)
app.add_typer(kept, name="models", rich_help_panel="Learning")
app.add_typer(gold.app, name="gold", rich_help_panel="Learning")

Force = Annotated[bool, typer.Option("--force", help="Go live without the gate.")]
Number = Annotated[int, typer.Argument(metavar="VERSION", help="An index version's number.")]


@app.command(rich_help_panel="Learning")
def reembed(
    name: Annotated[str, typer.Argument(help="A trained model, a preset, or the path of a TOML spec.")],
    force: Force = False,
) -> None:
    """Build an index version beside the live one, check it, and switch. Run it again to resume."""
    with open_site() as site:
        from radkin.following import alone, until_live
        from search_api import models

        with alone(site):
            model = models.from_file(Path(name)) if Path(name).is_file() else name
            went_live = until_live(site, lambda: models.reembed(site, operator(), model, force))
    raise typer.Exit(0 if went_live else 1)


@app.command(rich_help_panel="Learning")
def rollback() -> None:
    """Return to the index version that the live one replaced. Nothing that came since is lost."""
    with open_site() as site:
        from radkin.following import until_live
        from search_api import models

        went_live = until_live(site, lambda: models.roll_back(site, operator()))
    raise typer.Exit(0 if went_live else 1)


@kept.callback()
def overview(
    context: typer.Context, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    if context.invoked_subcommand:
        return
    with open_site() as site:
        from radkin.following import print_table, progress
        from search_api import models

        state = models.overview(site, operator())
    if as_json:
        print(state.model_dump_json(indent=2))
        return
    rows = [[str(each.id), each.model, each.stage, progress(each), each.note] for each in state.versions]
    print_table("Index versions", ["version", "model", "stage", "holds", ""], rows)
    if rows := [[each.name, each.stage, f"{each.created_at:%Y-%m-%d}", each.note] for each in state.models]:
        print_table("\nTrained models", ["name", "stage", "begun", ""], rows)
    print(f"\nPresets: {', '.join(state.presets)}.")
    print(f"Gold queries: {state.gold.queries}, and {state.gold.offered} offered. {state.gold.note}".strip())


@kept.command()
def switch(number: Number, force: Force = False) -> None:
    """Make a kept version live, or resume a paused one."""
    with open_site() as site:
        from radkin.following import alone, until_live
        from search_api import models

        with alone(site):
            went_live = until_live(site, lambda: models.switch(site, operator(), number, force))
    raise typer.Exit(0 if went_live else 1)


@kept.command()
def pause(number: Number) -> None:
    """Stop building a version, and keep what it has."""
    with open_site() as site:
        from search_api import models

        models.pause(site, operator(), number)


@kept.command()
def drop(number: Number) -> None:
    """Delete a version that is not live. One that is being built is cancelled."""
    with open_site() as site:
        from radkin.following import until_settled
        from search_api import models

        models.drop(site, operator(), number)
        until_settled(site, number)


@kept.command()
def history() -> None:
    """Show every verdict of the gate, newest first."""
    with open_site() as site:
        from radkin.following import print_gate
        from search_api import models

        for result in models.gate_history(site, operator()):
            print_gate(result)
