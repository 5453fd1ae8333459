"""Accounts."""

from typing import Annotated

import typer

from radkin.startup import open_context, operator

app = typer.Typer(help="Manage accounts, which own collections, notes and saved searches.", no_args_is_help=True)


@app.command("list")
def list_(as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False) -> None:
    """Show every account, and how its holder can come in."""
    with open_context() as context:
        from services.access import accounts

        for account in accounts.listed(context, operator()):
            ways = [*(["single sign-on"] if account.oidc else []), *(f"token {each}" for each in account.tokens)]
            line = f"since {account.created_at.astimezone():%Y-%m-%d}  {account.id}: {', '.join(ways) or 'no token'}"
            print(account.model_dump_json() if as_json else line)


@app.command()
def merge(
    source: Annotated[str, typer.Argument(help="The account that goes.")],
    target: Annotated[str, typer.Argument(help="The account that gets its work, tokens and sign-ins.")],
) -> None:
    """Make one person's two accounts one. This cannot be undone."""
    with open_context() as context:
        from services.access import accounts

        accounts.merge(context, operator(), source, target)
        print(f"Merged {source} into {target}.")
