"""The worklists of follow-up and of report quality."""

from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from radkin.commands.status import AsJson
from radkin.startup import open_context, operator
from schemas.api.worklists import FlagQuery, WorklistQuery
from schemas.errors import BadQuery

M = TypeVar("M", bound=BaseModel)

app = typer.Typer()
follow_ups = typer.Typer(invoke_without_command=True)
app.add_typer(follow_ups, name="follow-up")
flags = typer.Typer(invoke_without_command=True)
app.add_typer(flags, name="quality")

Department = Annotated[str | None, typer.Option(help="Only studies of this department.")]
Month = Annotated[str | None, typer.Option(help="Only studies of this real month, as YYYY-MM.")]
Limit = Annotated[int, typer.Option(help="How many entries to list, up to 100.")]
Offset = Annotated[int, typer.Option(help="How many entries to skip.")]
EntryId = Annotated[str, typer.Argument(help="The entry's id, as the list gives it.")]


def _query(model: type[M], **given: Any) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadQuery(str(fault["loc"][0]), fault["msg"]) from None


@follow_ups.callback()
def follow_up_list(
    invocation: typer.Context,
    show: Annotated[
        str, typer.Option(help="pending (due or overdue), overdue, due, upcoming, conditional, done, closed or all.")
    ] = "pending",
    department: Department = None,
    month: Month = None,
    limit: Limit = 25,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """List the follow-up imaging that reports recommend, or close an entry."""
    if invocation.invoked_subcommand:
        return
    query = _query(WorklistQuery, show=show, department=department, month=month, limit=limit, offset=offset)
    with open_context() as context:
        from radkin.output.worklists import print_worklist
        from services.worklists import follow_up

        print_worklist(follow_up.worklist(context, operator(), query), as_json)


@follow_ups.command("summary")
def follow_up_summary(department: Department = None, as_json: AsJson = False) -> None:
    """Count the follow-ups, and give the share completed by month."""
    with open_context() as context:
        from radkin.output.worklists import print_follow_up_summary
        from services.worklists import follow_up

        print_follow_up_summary(follow_up.summary(context, operator(), department), as_json)


@follow_ups.command()
def close(entry: EntryId, reason: Annotated[str, typer.Option(help="Why no follow-up is awaited.")]) -> None:
    """Take a follow-up off the worklist."""
    with open_context() as context:
        from services.worklists import follow_up

        follow_up.close(context, operator(), entry, reason)
    print("Closed.")


@follow_ups.command()
def reopen(entry: EntryId) -> None:
    """Undo the closing of a follow-up."""
    with open_context() as context:
        from services.worklists import follow_up

        follow_up.reopen(context, operator(), entry)
    print("Opened again.")


@flags.callback()
def flag_list(
    invocation: typer.Context,
    kind: Annotated[str | None, typer.Option(help="Only this kind: side, sex, omission or critical.")] = None,
    dismissed: Annotated[bool, typer.Option("--dismissed", help="List the dismissed flags instead.")] = False,
    department: Department = None,
    month: Month = None,
    limit: Limit = 25,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """List the reports that a person should look at again, or dismiss a flag."""
    if invocation.invoked_subcommand:
        return
    query = _query(
        FlagQuery, kind=kind, dismissed=dismissed, department=department, month=month, limit=limit, offset=offset
    )
    with open_context() as context:
        from radkin.output.worklists import print_flags
        from services.worklists import quality

        print_flags(quality.flags(context, operator(), query), as_json)


@flags.command("summary")
def flag_summary(department: Department = None, as_json: AsJson = False) -> None:
    """Count the flags, and give the share of reports that have each kind, by month."""
    with open_context() as context:
        from radkin.output.worklists import print_quality_summary
        from services.worklists import quality

        print_quality_summary(quality.summary(context, operator(), department), as_json)


@flags.command()
def dismiss(entry: EntryId, reason: Annotated[str, typer.Option(help="Why it needs nothing more.")] = "") -> None:
    """Take a flag off the list."""
    with open_context() as context:
        from services.worklists import quality

        quality.dismiss(context, operator(), entry, reason)
    print("Dismissed.")


@flags.command("reopen")
def reopen_flag(entry: EntryId) -> None:
    """Undo the dismissal of a flag."""
    with open_context() as context:
        from services.worklists import quality

        quality.reopen(context, operator(), entry)
    print("Opened again.")
