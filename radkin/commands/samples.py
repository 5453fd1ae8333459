"""Checking a cohort from the command line. `radkin search --sample` draws the sample."""

from typing import Annotated

import typer

from radkin.startup import open_context, operator
from schemas.api.samples import SampleRequest, SampleView
from schemas.errors import BadQuery

app = typer.Typer()


def _show(view: SampleView, as_json: bool) -> None:
    from radkin.output.hits import print_sample

    if as_json:
        print(view.model_dump_json(indent=2))
    else:
        print_sample(view)


def draw_sample(request: SampleRequest, as_json: bool) -> None:
    with open_context() as context:
        from services.research import samples

        _show(samples.view(context, operator(), samples.draw(context, operator(), request)), as_json)


@app.command()
def sample(
    sample_id: Annotated[str, typer.Argument(help="As `radkin search --sample` printed it.")],
    right: Annotated[list[str] | None, typer.Option(help="A study that belongs. May be repeated.")] = None,
    wrong: Annotated[list[str] | None, typer.Option(help="A study that does not.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what the API would answer.")] = False,
) -> None:
    """Mark the studies of a cohort's sample, and show its precision."""
    if set(right or ()) & set(wrong or ()):
        raise BadQuery("wrong", "A study cannot be both right and wrong.")
    with open_context() as context:
        from services.research import samples

        for study_id, is_right in (dict.fromkeys(right or (), True) | dict.fromkeys(wrong or (), False)).items():
            samples.mark(context, operator(), sample_id, study_id, is_right)
        _show(samples.view(context, operator(), sample_id), as_json)
