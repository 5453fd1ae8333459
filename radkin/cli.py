"""The `radkin` command."""

import os
import sys
from logging import WARNING

import typer

from radkin.commands import (
    accounts,
    audit,
    backup,
    counts,
    doctor,
    erase,
    ingest,
    keys,
    lesions,
    models,
    notifications,
    questions,
    review,
    samples,
    search,
    serve,
    sources,
    status,
    tokens,
    worklists,
)
from radkin.output.faults import as_typed
from radkin.startup import SUPERVISOR
from runtime import logging
from schemas.errors import BadQuery, RadkinError
from schemas.settings import ignored_settings, load_settings
from stores.disk import naming_faults

app = typer.Typer(
    help="Radiology case search. Settings come from RADKIN_* variables and radkin.toml.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's tracebacks would show local variables, which may hold a patient's data.
    pretty_exceptions_enable=False,
)
for commands in (
    serve,
    ingest,
    search,
    counts,
    samples,
    status,
    review,
    worklists,
    lesions,
    erase,
    sources,
    doctor,
    models,
    backup,
):
    app.add_typer(commands.app)
app.add_typer(accounts.app, name="account")
app.add_typer(questions.app, name="questions")
app.add_typer(tokens.app, name="token")
app.add_typer(notifications.app, name="notify")
app.add_typer(audit.app, name="audit")
app.add_typer(keys.app, name="keys")


def main() -> None:
    # The services of `radkin up` would each say it again.
    for sentence in () if SUPERVISOR in os.environ else ignored_settings():
        logging.report(sentence, WARNING)
    try:
        with naming_faults(lambda: load_settings().home):
            app(prog_name="radkin")
    except RadkinError as error:
        logging.report(
            as_typed(error, typer.main.get_command(app), sys.argv[1:]) if isinstance(error, BadQuery) else str(error)
        )
        sys.exit(2)
