"""Reviewing what Radkin would not decide alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import typer

from radkin.commands.departments import NewDepartment, confirm_departments
from radkin.commands.status import AsJson
from radkin.startup import open_context, operator

app = typer.Typer()
review = typer.Typer(invoke_without_command=True)
app.add_typer(review, name="review")


@review.callback()
def waiting(
    invocation: typer.Context,
    limit: Annotated[int, typer.Option(min=1, help="The most entries to list of each kind.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List the quarantine, the conflicts of pairing and the long-unpaired studies, or decide about one."""
    if invocation.invoked_subcommand:
        return
    with open_context() as context:
        from services.admin import review

        found = review.waiting(context, operator(), limit)
    lines = [
        f"Quarantined {e.id} ({e.source}, {e.arrived_at:%Y-%m-%d %H:%M} UTC): {e.reason}" for e in found.quarantine
    ]
    lines += [f"Kept apart {e.study_id} and {e.other_study_id}: {e.reason}" for e in found.conflicts]
    lines += [
        f"Unpaired {e.study_id} ({e.department}, since {e.arrived_at:%Y-%m-%d}): {e.reason}" for e in found.unpaired
    ]
    lines += [
        f"Doubted {e.study_id}: {e.model} finds its images and report unlike ({e.similarity:.2f})."
        for e in found.doubted
    ]
    print(found.model_dump_json(indent=2) if as_json else "\n".join(lines) or "Nothing waits for review.")


@review.command()
def origin(
    item: Annotated[str, typer.Argument(help="The id of a quarantined item, as `radkin review` lists it.")],
) -> None:
    """Print the path or sender of a quarantined item. It may hold a name, so this is audited."""
    with open_context() as context:
        from services.admin import review

        print(review.origin(context, replace(operator(), reidentify=True), item))


def _decide(action: str, *arguments: Any) -> None:
    """Decide, and return once searches show it."""
    with open_context() as context:
        from radkin.output.ingest_progress import wait_for_jobs
        from services.admin import review

        decide: Callable[..., None] = getattr(review, action)
        decide(context, operator(), *arguments)
        wait_for_jobs(context)


@review.command()
def link(
    study: Annotated[str, typer.Argument(help="The id of a study.")],
    other_study: Annotated[str, typer.Argument(help="The id of the study to join it to.")],
    other_patient: Annotated[
        bool, typer.Option("--other-patient", help="Link them although their patient ids differ.")
    ] = False,
) -> None:
    """Join a report to images, or apply a version of a report that is waiting in review."""
    _decide("link", study, other_study, other_patient)


@review.command()
def unlink(study: Annotated[str, typer.Argument(help="The id of a study.")]) -> None:
    """Separate a study's reports from its images."""
    _decide("unlink", study)


@review.command()
def withdraw(study: Annotated[str, typer.Argument(help="The id of a study.")]) -> None:
    """Take a study out of search for good, and destroy its key images."""
    _decide("withdraw", study)


@review.command()
def assign(
    study: Annotated[str, typer.Argument(help="The id of a study.")],
    department: Annotated[str, typer.Argument(help="Its new department.")],
    new_department: NewDepartment = False,
) -> None:
    """Move a study to a department."""
    if not new_department:
        with open_context() as context:
            confirm_departments(context, [department])
    _decide("assign", study, department, True)


@review.command()
def retry(
    item: Annotated[str, typer.Argument(help="The id of a quarantined item, as `radkin review` lists it.")],
) -> None:
    """Try an entry of the quarantine again, with its source's present settings."""
    _decide("retry", item)


@review.command()
def dismiss(
    item_or_study: Annotated[str, typer.Argument(help="The id of a quarantined item, or of a study.")],
    other_study: Annotated[str | None, typer.Argument(help="The other study of a conflict.")] = None,
) -> None:
    """Destroy a quarantined item, accept a study as unpaired, or accept the conflict of two studies."""
    _decide("dismiss", item_or_study, other_study)
