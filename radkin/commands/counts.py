"""Counts and trends."""

import sys
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from radkin.commands.filter_options import with_filters
from radkin.startup import open_context, operator
from schemas.api.counts import FINDINGS, CountsRequest
from schemas.errors import BadQuery
from schemas.messages import plain_fault

app = typer.Typer()


@app.command()
@with_filters
def counts(
    filters: dict[str, Any],
    by: Annotated[
        str, typer.Option(help="month, year, modality, department, body_part, sex, age or finding.")
    ] = "month",
    top: Annotated[int, typer.Option(help="By finding: how many of the commonest to count, up to 200.")] = FINDINGS,
    as_json: Annotated[bool, typer.Option("--json", help="Print what the API would answer.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a table for a spreadsheet.")] = False,
) -> None:
    """Count a cohort's studies and patients in groups."""
    if as_json and as_csv:
        raise BadQuery("csv", "Choose either --json or --csv.")
    try:
        request = CountsRequest.model_validate({"filters": filters, "by": by, "top": top})
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadQuery(".".join(map(str, fault["loc"])), plain_fault(fault)) from None
    with open_context() as context:
        from radkin.output.counts import print_counts
        from radkin.output.hits import print_notices
        from services.counts import service, table

        answer = service.count(context, operator(), request)
    if as_json:
        print(answer.model_dump_json(indent=2))
    elif as_csv:
        sys.stdout.buffer.writelines(table.as_csv(answer, {request.by or "month": answer.groups}).content)
    else:
        print_counts(answer, by, request.filters.findings.has_phrases)
    print_notices(answer.notices)
