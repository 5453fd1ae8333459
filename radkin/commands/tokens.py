"""Tokens and sign-in links."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from radkin.commands.departments import NewDepartment, confirm_departments, is_attended
from radkin.startup import open_context, operator
from schemas.api.access import TOKEN_DAYS, Caller, Role

if TYPE_CHECKING:
    from runtime.context import Context

app = typer.Typer(help="Manage tokens for the API, and sign-in links for the pages.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Who holds it, as the audit will say.")]
TheRole = Annotated[Role, typer.Option(help="An admin sees every department. An ingest token only sends feeds.")]
Departments = Annotated[list[str] | None, typer.Option(help="A department that a reader may see. May be repeated.")]
Reidentify = Annotated[bool, typer.Option("--reidentify", help="May turn pseudonyms into real ids, and back.")]
TheAccount = Annotated[
    str | None, typer.Option(help="The account that it joins: for a new token of someone whose tokens were revoked.")
]


def _grantor() -> Caller:
    """The right to re-identify has to start somewhere: with whoever can read the site's secret."""
    return replace(operator(), reidentify=True)


def _confirm(context: "Context", holder: Caller, *, new_department: bool) -> None:
    if holder.role is not Role.READER:
        return
    if not holder.departments and is_attended():
        typer.confirm("This reader has no --department, and will see no study. Go on?", abort=True, err=True)
    elif not holder.departments:
        typer.echo("This reader has no --department, and will see no study.", err=True)
    elif not new_department:
        confirm_departments(context, holder.departments, ahead_of_studies=True)


def _tell_of_namesakes(context: "Context", holder: Caller, secret: str) -> None:
    from services.access import tokens

    made = tokens.find(context, secret)
    if made and not holder.account_id and (former := tokens.former_accounts(context, made)):
        merge = shlex.join(["radkin", "account", "merge", made.account, former[-1]])
        typer.echo(
            f"The name's earlier tokens were revoked, so this one has a new, empty account: {made.account}. "
            f"If it is for the same person, run `{merge}`.",
            err=True,
        )


@app.command()
def create(
    name: Name,
    role: TheRole,
    department: Departments = None,
    reidentify: Reidentify = False,
    account: TheAccount = None,
    new_department: NewDepartment = False,
    days: Annotated[float, typer.Option(help="How many days the token lasts.")] = TOKEN_DAYS,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    with open_context(may_begin=True) as context:
        from services.access import tokens

        holder = Caller(name, role, tuple(department or ()), reidentify, account_id=account or "")
        _confirm(context, holder, new_department=new_department)
        print(token := tokens.create(context, _grantor(), holder, days))
        _tell_of_namesakes(context, holder, token)


@app.command()
def link(
    name: Name,
    role: TheRole,
    department: Departments = None,
    reidentify: Reidentify = False,
    account: TheAccount = None,
    new_department: NewDepartment = False,
    hours: Annotated[float, typer.Option(min=0.01, max=24 * 7, help="How many hours the link stays valid.")] = 1,
) -> None:
    """Print a link that signs one browser in, once."""
    with open_context(may_begin=True) as context:
        from services.access.sessions import sign_in_link

        holder = Caller(name, role, tuple(department or ()), reidentify, account_id=account or "")
        _confirm(context, holder, new_department=new_department)
        print(url := sign_in_link(context, _grantor(), holder, hours))
        _tell_of_namesakes(context, holder, url.rpartition("=")[2])


@app.command("list")
def list_(as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False) -> None:
    """Show every token's id, state and rights, newest first."""
    with open_context() as context:
        from services.access.tokens import list_tokens

        for token in list_tokens(context, operator()):
            rights = " ".join([token.role, *token.departments, *(["+reidentify"] if token.reidentify else [])])
            line = f"{token.id}  {token.state:<11}  until {token.expires_at.astimezone():%Y-%m-%d %H:%M}  {token.name}"
            account = "" if token.account == token.name else f" (account {token.account})"
            print(token.model_dump_json() if as_json else f"{line}{account}: {rights}")


@app.command()
def revoke(
    which: Annotated[str, typer.Argument(help="A token's id; or a name or an account, for all of its tokens.")],
) -> None:
    """Revoke tokens, and end the sessions that they opened."""
    with open_context() as context:
        from radkin.output.journal import publish_journal
        from services.access import tokens

        revoked = tokens.revoke(context, operator(), which)
        print(f"Revoked: {revoked.count}, of {', '.join(revoked.accounts)}.")
        publish_journal(context)
