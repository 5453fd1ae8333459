"""Keeping the gold queries."""

import base64
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from radkin.startup import open_context, operator
from schemas.api.models import GoldQuery
from schemas.errors import BadQuery
from schemas.messages import plain_fault

app = typer.Typer(help="List or change the test queries that a new model must pass.", invoke_without_command=True)

Offered = Annotated[str | None, typer.Argument(help="The id of one offered study. Without it, all of them.")]
Number = Annotated[int, typer.Argument(metavar="ID", help="The id of a query, as `radkin gold` lists it.")]
_MAX_FILE_BYTES = 10 * 2**20


def _query(fields: Any, folder: Path, place: str) -> GoldQuery:
    try:
        if isinstance(fields, dict) and fields.get("image"):
            fields = fields | {"image": base64.b64encode((folder / str(fields["image"])).read_bytes())}
        return GoldQuery.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise BadQuery("query", f"{place}{key}{': ' if key else ''}{plain_fault(fault)}") from None
    except (OSError, ValueError):
        raise BadQuery("image", f"{place}The image's file cannot be read.") from None


def _add(queries: list[GoldQuery]) -> None:
    with open_context() as context:
        from services import gold_queries

        print(f"Gold queries kept: {', '.join(map(str, gold_queries.add(context, operator(), queries))) or 'none'}.")


@app.callback()
def listed(
    invocation: typer.Context, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    if invocation.invoked_subcommand:
        return
    with open_context() as context:
        from radkin.output.model_progress import print_table
        from services import gold_queries
        from services.models import overview

        queries, note = gold_queries.listed(context, operator()), overview.overview(context, operator()).gold.note
    if as_json:
        print(json.dumps([query.model_dump(mode="json") for query in queries], indent=2, ensure_ascii=False))
        return
    rows = []
    for query in queries:
        words = "".join(c if c.isprintable() else " " for c in query.text or "")[:60]
        asks = " + ".join(filter(None, [words, query.like and f"like {query.like}", "an image" * query.has_image]))
        offers = ", ".join(f"{each.study_id} {'right' if each.right else 'wrong'}" for each in query.offers)
        rows.append([str(query.id), query.category, asks, str(len(query.expected)), offers and f"offered: {offers}"])
    print_table("", ["id", "category", "query", "expected", ""], rows)
    print(note)


@app.command()
def add(
    expect: Annotated[list[str], typer.Option(help="The id of a study that it should find. May be repeated.")],
    text: Annotated[str | None, typer.Argument(help="The words of the query.")] = None,
    image: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A DICOM, NIfTI, PNG or JPEG file to use as the query."),
    ] = None,
    like: Annotated[str | None, typer.Option(help="Use the stored study with this id as the query.")] = None,
    match: Annotated[str | None, typer.Option(help="What to compare the query with: reports, images or both.")] = None,
    category: Annotated[str, typer.Option(help="The group in which it is scored, such as chest.")] = "general",
) -> None:
    """Add a query, or replace its expected studies."""
    fields = {"text": text, "image": image, "like": like, "match": match, "expected": expect, "category": category}
    _add([_query(fields, Path(), "")])


@app.command()
def load(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A JSON Lines file of queries.")],
) -> None:
    """Add the queries of a file that has a JSON object on each line. An `image` is a path from the file's folder."""
    if file.stat().st_size > _MAX_FILE_BYTES:
        raise BadQuery("file", f"It has more than {_MAX_FILE_BYTES:,} bytes.")
    queries = []
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        try:
            queries += [_query(json.loads(line), file.parent, f"Line {number}: ")] if line.strip() else []
        except (ValueError, RecursionError):
            raise BadQuery("file", f"Line {number} is not JSON in UTF-8.") from None
    _add(queries)


@app.command()
def accept(number: Number, study: Offered = None) -> None:
    """Accept the results that readers have marked as right or wrong for a query."""
    with open_context() as context:
        from services import gold_queries

        gold_queries.accept(context, operator(), number, study)


@app.command()
def reject(number: Number, study: Offered = None) -> None:
    """Drop the results that readers have marked for a query. Its accepted answers stay."""
    with open_context() as context:
        from services import gold_queries

        gold_queries.reject(context, operator(), number, study)


@app.command()
def remove(number: Number) -> None:
    """Delete a query, with all of its answers."""
    with open_context() as context:
        from services import gold_queries

        gold_queries.remove(context, operator(), number)


@app.command()
def reviewed() -> None:
    """Record that the queries and their expected studies have been checked today."""
    with open_context() as context:
        from services import gold_queries

        gold_queries.mark_reviewed(context, operator())
