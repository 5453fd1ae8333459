"""Tokens and the audit."""

import json
from datetime import UTC, datetime
from typing import Annotated

import typer

from radkin.session import open_site
from schemas.access import Caller, Role

app = typer.Typer()
tokens = typer.Typer(help="Tokens for the API.", no_args_is_help=True)
app.add_typer(tokens, name="token")


@tokens.command()
def create(
    name: Annotated[str, typer.Argument(help="Who holds it, as the audit will say.")],
    role: Annotated[Role, typer.Option(help="An admin sees every department.")],
    department: Annotated[list[str] | None, typer.Option(help="One that a reader may see. May be repeated.")] = None,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    if role is Role.ADMIN and department:
        raise typer.BadParameter("An admin sees every department. Use --role reader.", param_hint="--department")
    if role is Role.READER and not department:
        typer.echo("This reader has no --department, and will see no study.", err=True)
    with open_site() as site, site.ledger.write() as db:
        from stores.ledger import access

        token = access.create_token(db, Caller(name, role, tuple(department or ())))
    print(token)


@app.command()
def audit(limit: Annotated[int, typer.Option(min=1, help="How many of the latest entries.")] = 100) -> None:
    """Print who searched for and read what, as JSON Lines."""
    with open_site() as site, site.ledger.read() as db:
        from stores.ledger import access

        for entry in access.latest(db, limit):
            asked = json.loads(site.vault.unseal_bytes(entry.sealed)) if entry.sealed else None
            at = datetime.fromtimestamp(entry.at, UTC).isoformat(timespec="seconds")
            line = {
                "at": at,
                "caller": entry.caller,
                "action": entry.action,
                "asked": asked,
                "studies": entry.study_ids,
            }
            print(json.dumps(line, ensure_ascii=False))
