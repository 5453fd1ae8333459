"""The `radkin` command."""

import sys

import typer

from radkin import logs
from radkin.commands import access, feed, models, recovery, review, run, search, sources, state
from schemas.errors import BadQuery, RadkinError

app = typer.Typer(
    help="Radiology case search. Settings come from RADKIN_* variables and radkin.toml.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's tracebacks would show local variables, which may hold a patient's data.
    pretty_exceptions_enable=False,
)
for commands in (run, feed, search, state, review, sources, models, access, recovery):
    app.add_typer(commands.app)


def main() -> None:
    try:
        app(prog_name="radkin")
    except RadkinError as error:
        logs.last_words(f"{error.field}: {error}" if isinstance(error, BadQuery) else str(error))
        sys.exit(2)
