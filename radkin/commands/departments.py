"""Confirming a department that Radkin has not met, at a terminal or in a script."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from radkin.startup import operator
from schemas.errors import BadQuery

if TYPE_CHECKING:
    from runtime.context import Context

NewDepartment = Annotated[
    bool, typer.Option("--new-department", help="Confirms a department that no study, setting or token has yet.")
]


def is_attended() -> bool:
    """A script that captures a token has its caller's terminal too, but must not be stopped by a question."""
    return all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def confirm_departments(context: "Context", names: Sequence[str], *, ahead_of_studies: bool = False) -> None:
    """Ask about each unknown one. A script is refused, but with `ahead_of_studies` only for what looks like a slip."""
    from services.access.departments import unknown

    for each in unknown(context, operator(), names):
        if is_attended():
            typer.confirm(f"{each.remark} Use “{each.name}” as a new department?", abort=True, err=True)
        elif ahead_of_studies and not each.meant:
            typer.echo(f"{each.remark} The token will see its studies when they come.", err=True)
        else:
            raise BadQuery("department", f"{each.remark} If the department is new, add --new-department.")
