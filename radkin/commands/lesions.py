"""A patient's lesions over time."""

from typing import Annotated

import typer

from radkin.commands.status import AsJson
from radkin.startup import open_context, operator

app = typer.Typer()


@app.command()
def lesions(
    patient_id: Annotated[str, typer.Argument(help="A pseudonym, as hits give it.")], as_json: AsJson = False
) -> None:
    """Follow a patient's lesions from study to study, with growth and volume doubling time."""
    with open_context() as context:
        from radkin.output.lesions import print_lesions
        from services import lesion_timeline

        print_lesions(lesion_timeline.of_patient(context, operator(), patient_id), as_json)
