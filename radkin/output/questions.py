"""A questionnaire as a terminal shows it."""

from datetime import timedelta
from math import ceil

from rich.console import Console
from rich.text import Text

from radkin.output.hits import plain, print_notices
from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.questions import Questionnaire, QuestionnaireView
from services.questions import results
from stores.ledger.queue.jobs import Kind
from workers.inline import run_until


def heading(asked: Questionnaire) -> str:
    waiting = f" {asked.waiting_for}" if asked.waiting_for else ""
    progress = f"{asked.state}, {asked.reports_done:,} of {asked.reports:,} reports"
    return f"{asked.id}  {plain(asked.name)} ({asked.owner}): {progress}.{waiting}"


def follow(context: Context, caller: Caller, questionnaire_id: str) -> None:
    """Return when nothing is left to ask. An outage is told once, and waited out."""
    console, told = Console(stderr=True), set[str | None]([None])

    def is_done() -> bool:
        view = results.view(context, caller, questionnaire_id)
        status.update(Text(heading(view)))
        if view.waiting_for not in told:
            told.add(view.waiting_for)
            console.print(Text(f"{view.waiting_for} The questions wait. Ctrl-C loses nothing.", "yellow"))
        return view.state not in ("trial", "running")

    with console.status("") as status:
        run_until(context, [Kind.ASK], is_done)


def print_questionnaire(view: QuestionnaireView) -> None:
    print(heading(view))
    for tally in view.questions:
        counted = {**(tally.values or {"answered": tally.answered}), "not stated": tally.not_stated}
        others = {"unsupported": tally.unsupported, "failed": tally.failed, "too long": tally.too_long}
        print(f"{tally.number}. {plain(tally.text)}")
        print("   " + ", ".join(f"{plain(name)} {count:,}" for name, count in counted.items()))
        if any(others.values()):
            print("   Not counted: " + ", ".join(f"{name} {count:,}" for name, count in others.items() if count))
    if view.seconds_left and view.state != "cancelled":
        print(f"The rest will take about {timedelta(seconds=ceil(view.seconds_left))}.")
    if view.state == "tried":
        print(f"Read the trial: radkin questions answers {view.id}\nAsk all of them: radkin questions start {view.id}")
    print_notices(view.notices)
