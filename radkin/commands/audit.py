"""Reading, exporting and verifying the audit."""

import csv
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer

from radkin.startup import open_context, operator
from schemas.api.access import AuditFilter, AuditRecord

app = typer.Typer(help="Show, export or verify the record of who searched for and read what.", no_args_is_help=True)

Who = Annotated[str | None, typer.Option(help="Only entries of callers whose name holds this.")]
Action = Annotated[str | None, typer.Option(help="Only actions whose name holds this, such as search or read.")]
Study = Annotated[str | None, typer.Option(help="Entries that gave this study, or asked for it.")]
Since = Annotated[datetime | None, typer.Option(help="From this local time on, such as 2026-03-01.")]
Until = Annotated[datetime | None, typer.Option(help="Before this local time.")]
Refused = Annotated[bool, typer.Option("--refused", help="Only refusals.")]
Exact = Annotated[bool, typer.Option("--exact", help="The caller and the action must match in full.")]


def _asked(entry: AuditRecord) -> str:
    return json.dumps(entry.asked, ensure_ascii=False) if entry.asked else "(erased)" if entry.erased else ""


@app.command("list")
def list_(
    caller: Who = None,
    action: Action = None,
    study: Study = None,
    since: Since = None,
    until: Until = None,
    refused: Refused = False,
    exact: Exact = False,
    entry: Annotated[int | None, typer.Option(min=1, max=2**62, help="End at the entry with this number.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many of the latest entries.")] = 50,
) -> None:
    """Show the latest entries, one a line."""
    with open_context() as context:
        from services.admin import audit_trail

        only = AuditFilter(caller, action, study, since, until, refused, partly=not exact)
        latest = audit_trail.page(context, operator(), only, entry and entry + 1, limit)
    for each in reversed(latest):
        given = " ".join(each.studies) if len(each.studies) < 3 else f"{len(each.studies)} studies"
        when = f"{each.at.astimezone():%Y-%m-%d %H:%M:%S}"
        parts = str(each.id), when, each.caller or "-", each.action, each.outcome, _asked(each), given
        print("  ".join(filter(None, parts)))


def _write_csv(entries: Iterable[AuditRecord]) -> None:
    writer = csv.DictWriter(sys.stdout, list(AuditRecord.model_fields))
    writer.writeheader()
    for entry in entries:
        # A spreadsheet would take a name that begins so for a formula.
        caller = f"'{entry.caller}" if entry.caller.startswith(("=", "+", "-", "@")) else entry.caller
        cells = {"caller": caller, "asked": _asked(entry), "studies": " ".join(entry.studies)}
        writer.writerow(entry.model_dump(mode="json") | cells)


@app.command()
def export(
    caller: Who = None,
    action: Action = None,
    study: Study = None,
    since: Since = None,
    until: Until = None,
    refused: Refused = False,
    exact: Exact = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV instead of JSON Lines.")] = False,
) -> None:
    """Print entries in full, oldest first. The export is audited too."""
    only = AuditFilter(caller, action, study, since, until, refused, partly=not exact)
    with open_context() as context:
        from services.admin import audit_trail
        from services.audit import log

        entries = audit_trail.export(context, operator(), only)
        log.record_access(
            context, operator(), "export audit", [], {key: given for key, given in asdict(only).items() if given}
        )
        if as_csv:
            _write_csv(entries)
        else:
            sys.stdout.writelines(f"{entry.model_dump_json()}\n" for entry in entries)


@app.command()
def verify(
    checkpoint: Annotated[str | None, typer.Option(help="A checkpoint that an earlier run printed.")] = None,
) -> None:
    """Check that no entry was changed, added or removed. Exits with 1 if one was."""
    with open_context() as context:
        from services.admin import audit_trail

        verdict = audit_trail.verify(context, operator(), checkpoint)
    if verdict.fault:
        print(f"The audit is NOT sound. {verdict.fault}")
        if verdict.entry:
            print(f"To see the entries around it, run `radkin audit list --entry {verdict.entry + 3}`.")
        raise typer.Exit(1)
    print(f"The audit is sound: {verdict.entries:,} entries, {verdict.erased:,} of them with their query erased.")
    print(f"Checkpoint: {verdict.checkpoint}")
