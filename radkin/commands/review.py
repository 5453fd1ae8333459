"""Reviewing what Radkin would not decide alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import typer

from radkin.commands.departments import NewDepartment, confirm_departments
from radkin.commands.status import AsJson
from radkin.startup import open_context, operator
from schemas.api.admin import Chosen, Quarantined
from schemas.errors import BadQuery

app = typer.Typer()
review = typer.Typer(invoke_without_command=True)
app.add_typer(review, name="review")

_NO_LINK = " Both have images, so they cannot be linked."
Group = Annotated[str | None, typer.Option(help="All entries of this group, as `radkin review` lists it.")]


def _facts(entry: Quarantined) -> str:
    size = "" if entry.size is None else f"{entry.size:,} bytes"
    whole = f"in file {entry.part_of[:8]}" if entry.part_of else entry.suffix
    return ", ".join(filter(None, (entry.source, f"{entry.arrived_at:%Y-%m-%d %H:%M} UTC", whole, size)))


@review.callback()
def waiting(
    invocation: typer.Context,
    limit: Annotated[int, typer.Option(min=1, help="The most entries to list of each kind.")] = 100,
    offset: Annotated[int, typer.Option(min=0, max=10**9, help="How many entries of each kind to pass over.")] = 0,
    group: Annotated[str, typer.Option(help="List only this group of the quarantine.")] = "",
    as_json: AsJson = False,
) -> None:
    """List the quarantine, the conflicts of pairing and the long-unpaired studies, or decide about one."""
    if invocation.invoked_subcommand:
        return
    with open_context() as context:
        from services.admin import review

        found = review.waiting(context, operator(), limit, offset, group)
    groups = [e for e in found.groups if group in ("", e.id)]
    lines = [f"Group {e.id} ({e.source}, {e.count:,} quarantined): {e.reason}" for e in groups]
    lines += [f"Quarantined {e.id} ({_facts(e)}): {e.reason}" for e in found.quarantine]
    lines += [
        f"Kept apart {e.study_id} and {e.other_study_id}: {e.reason}" + ("" if e.can_link else _NO_LINK)
        for e in found.conflicts
    ]
    lines += [
        f"Unpaired {e.study_id} ({e.department}, since {e.arrived_at:%Y-%m-%d}): {e.reason}" for e in found.unpaired
    ]
    lines += [
        f"Doubted {e.study_id}: {e.model} finds its images and report unlike ({e.similarity:.2f})."
        for e in found.doubted
    ]
    totals = found.totals.model_dump() | {"quarantine": sum(e.count for e in groups)}
    if max(totals.values()) > offset + limit:
        lines.append(f"There are more. Add --offset {offset + limit} for the next.")
    nothing = "Nothing more waits for review." if offset or group else "Nothing waits for review."
    print(found.model_dump_json(indent=2) if as_json else "\n".join(lines) or nothing)


@review.command()
def origin(
    item: Annotated[str, typer.Argument(help="The id of a quarantined item, as `radkin review` lists it.")],
) -> None:
    """Print the path or sender of a quarantined item. It may hold a name, so this is audited."""
    with open_context() as context:
        from services.admin import quarantine

        print(quarantine.origin(context, replace(operator(), reidentify=True), item))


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
    items: Annotated[
        list[str] | None, typer.Argument(help="Ids of quarantined items, as `radkin review` lists them.")
    ] = None,
    group: Group = None,
) -> None:
    """Try entries of the quarantine again, with their source's present settings. Exits with 1 if any fails again."""
    with open_context() as context:
        from radkin.output.ingest_progress import wait_for_jobs
        from services.admin import quarantine

        ids = quarantine.retry(context, operator(), Chosen.model_construct(subjects=items or [], group=group))
        wait_for_jobs(context)
        retried = quarantine.outcome(context, operator(), ids)
    print("\n".join(retried.sentences))
    raise typer.Exit(1 if retried.refused else 0)


@review.command()
def dismiss(
    item_or_study: Annotated[str | None, typer.Argument(help="The id of a quarantined item, or of a study.")] = None,
    other_study: Annotated[str | None, typer.Argument(help="The other study of a conflict.")] = None,
    group: Group = None,
) -> None:
    """Destroy quarantined items, accept a study as unpaired, or accept the conflict of two studies."""
    if bool(item_or_study) == bool(group):
        raise BadQuery("item_or_study", "Give either an id or --group.")
    if not group:
        return _decide("dismiss", item_or_study, other_study)
    with open_context() as context:
        from radkin.output.ingest_progress import wait_for_jobs
        from services.admin import quarantine

        print(f"Dismissed: {quarantine.dismiss(context, operator(), Chosen.model_construct(group=group)):,}.")
        return wait_for_jobs(context)
