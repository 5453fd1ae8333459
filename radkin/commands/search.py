"""Searching from the command line."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from radkin.commands.samples import draw_sample
from radkin.startup import open_context, operator
from schemas.api.samples import SampleRequest
from schemas.api.search import SearchRequest
from schemas.errors import BadQuery
from schemas.messages import plain_fault

app = typer.Typer()


def _filter(*names: str, about: str) -> Any:
    return typer.Option(*names, help=about, rich_help_panel="Filters", show_default=False)


def _cohort(*names: str, about: str) -> Any:
    return typer.Option(*names, help=about, rich_help_panel="Cohorts", show_default=False)


@app.command()
def search(
    text: Annotated[str | None, typer.Argument(help="Words or a pasted report, in English or Chinese.")] = None,
    image: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="A DICOM, NIfTI, PNG or JPEG file to use as the query."),
    ] = None,
    like: Annotated[str | None, typer.Option(help="Use the stored study with this id as the query.")] = None,
    match: Annotated[str | None, typer.Option(help="What to compare the query with: reports, images or both.")] = None,
    limit: Annotated[int, typer.Option(help="How many hits to show, up to 100.")] = 10,
    offset: Annotated[int, typer.Option(help="How many hits to skip.")] = 0,
    all_studies: Annotated[bool, typer.Option("--all-studies", help="Allow several hits for a patient.")] = False,
    typed_filters: Annotated[
        bool, typer.Option(help="Read a modality, age, sex or period in the words as a filter.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print what the API would answer.")] = False,
    department: Annotated[list[str] | None, _filter(about="Only studies of this department. May be repeated.")] = None,
    modality: Annotated[list[str] | None, _filter(about="Only this modality, such as CT or MR.")] = None,
    body_part: Annotated[list[str] | None, _filter(about="Only this body part, such as CHEST.")] = None,
    sex: Annotated[str | None, _filter(about="Only this sex: F, M or O.")] = None,
    age_min: Annotated[int | None, _filter(about="The lowest age, in years. 90 means 90 and over.")] = None,
    age_max: Annotated[int | None, _filter(about="The highest age, in years, up to 89.")] = None,
    date_from: Annotated[str | None, _filter(about="From the real month of this day, as YYYY-MM-DD.")] = None,
    date_to: Annotated[str | None, _filter(about="Up to the real month of this day, as YYYY-MM-DD.")] = None,
    patient_id: Annotated[str | None, _filter(about="A pseudonym, as hits give it.")] = None,
    present: Annotated[list[str] | None, _cohort(about="A finding that the report affirms. May be repeated.")] = None,
    negated: Annotated[list[str] | None, _cohort(about="A finding that the report denies.")] = None,
    not_affirmed: Annotated[list[str] | None, _cohort(about="A finding that the report does not affirm.")] = None,
    uncertain: Annotated[list[str] | None, _cohort(about="A finding that the report cannot exclude.")] = None,
    no_probable: Annotated[bool, _cohort("--no-probable", about="A probable finding is not --present.")] = False,
    with_uncertain: Annotated[bool, _cohort("--with-uncertain", about="An uncertain finding is --present.")] = False,
    impression_only: Annotated[bool, _cohort("--impression-only", about="Read only the impression.")] = False,
    first_mention: Annotated[bool, _cohort("--first-mention", about="Only a patient's first such study.")] = False,
    followed_by: Annotated[list[str] | None, _cohort(about="A finding that a later study affirms.")] = None,
    preceded_by: Annotated[list[str] | None, _cohort(about="A finding that an earlier study affirms.")] = None,
    within_months: Annotated[int | None, _cohort(about="How far away that later or earlier study may be.")] = None,
    grown: Annotated[str | None, _cohort(about="A lesion that measures more than in an earlier study.")] = None,
    grown_mm: Annotated[float | None, _cohort(about="The least growth, in mm. It is 2 or more.")] = None,
    grown_percent: Annotated[float | None, _cohort(about="The least growth, in per cent of the diameter.")] = None,
    doubling_days: Annotated[int | None, _cohort(about="The longest volume doubling time.")] = None,
    exclude: Annotated[list[str] | None, _cohort(about="The id of a study to leave out.")] = None,
    sample: Annotated[int | None, _cohort(about="Draw so many at random, to mark with `radkin sample`.")] = None,
) -> None:
    """Find studies by text, by image, or by their likeness to a stored one. Filters alone count a cohort."""
    filters = {"departments": department or [], "modalities": modality or [], "body_parts": body_part or []}
    bounds = {"sex": sex, "age_min": age_min, "age_max": age_max, "date_from": date_from, "date_to": date_to}
    options = {
        "include_probable": not no_probable,
        "include_uncertain": with_uncertain,
        "impression_only": impression_only,
    }
    phrases = {"present": present, "negated": negated, "not_affirmed": not_affirmed, "uncertain": uncertain}
    findings = {name: given or [] for name, given in phrases.items()} | options | {"first_mention": first_mention}
    others = {
        name: {"findings": {"present": given, **options}, "within_months": within_months}
        for name, given in (("followed_by", followed_by), ("preceded_by", preceded_by))
        if given
    }
    growth = {"finding": grown, "min_mm": grown_mm, "min_percent": grown_percent, "max_doubling_days": doubling_days}
    if asked := {name: given for name, given in growth.items() if given is not None}:
        others["growth"] = {**asked, "within_months": within_months}
    if within_months is not None and not others:
        raise BadQuery("within-months", "Give --followed-by, --preceded-by or --grown too.")
    if sample is not None and (text or like or image):
        raise BadQuery("sample", "A sample is drawn from a cohort: give only filters.")
    cohort = {"findings": findings, **others, "except_studies": exclude or []}
    try:
        request = SearchRequest.model_validate(
            {"text": text, "like": like, "match": match, "limit": limit, "offset": offset}
            | {"one_per_patient": False if all_studies else None, "typed_filters": typed_filters}
            | {"filters": {**filters, **bounds, "patient_id": patient_id, **cohort}}
        )
        to_draw = None if sample is None else SampleRequest(filters=request.filters, size=sample)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadQuery(".".join(map(str, fault["loc"])), plain_fault(fault)) from None
    if to_draw:
        draw_sample(to_draw, as_json)
        return
    with open_context(with_model=True, may_begin=True) as context:
        from radkin.output.hits import print_response
        from services.search import service
        from workers.inline import repair_index

        if sum(path.stat().st_size for path in image or ()) > (most := context.settings.max_upload_bytes):
            raise BadQuery("image", f"The images have more than {most:,} bytes.")
        repair_index(context)
        response = service.search(context, operator(), request, [path.read_bytes() for path in image or ()])
    if as_json:
        print(response.model_dump_json(indent=2))
    else:
        print_response(response, offset)
