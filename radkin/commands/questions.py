"""Questions to the site's language model, from the command line."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from radkin.commands.filter_options import with_filters
from radkin.startup import open_context, operator
from schemas.api.questions import Action, QuestionnaireRequest
from schemas.api.search import MAX_LIMIT, Filters
from schemas.errors import BadQuery
from schemas.messages import plain_fault

if TYPE_CHECKING:
    from runtime.context import Context

app = typer.Typer(help="Put questions to each report of a cohort, with your own language model.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="As `radkin questions list` shows it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print what the API would answer.")]
Wait = Annotated[bool, typer.Option(help="Wait for the answers. If no worker is running, ask the model from here.")]

_KIND = re.compile(r"(.*?)\s*\[([^\[\]]*)\]\s*", re.DOTALL)


def _question(typed: str) -> dict[str, Any]:
    found = _KIND.fullmatch(typed)
    if found and found[2] in ("number", "text"):
        return {"text": found[1], "kind": found[2]}
    if found and "|" in found[2]:
        return {"text": found[1], "kind": "choice", "choices": found[2].split("|")}
    return {"text": typed}


def _show(context: "Context", questionnaire_id: str, as_json: bool, wait: bool = False) -> None:
    from radkin.output import questions
    from services.questions import results

    if wait:
        questions.follow(context, operator(), questionnaire_id)
    view = results.view(context, operator(), questionnaire_id)
    if as_json:
        print(view.model_dump_json(indent=2))
    else:
        questions.print_questionnaire(view)


def _steer(questionnaire_id: str, action: Action, wait: bool = False) -> None:
    with open_context() as context:
        from services.questions import questionnaires

        questionnaires.steer(context, operator(), questionnaire_id, action)
        _show(context, questionnaire_id, as_json=False, wait=wait)


@app.command()
@with_filters
def ask(
    filters: dict[str, Any],
    name: Annotated[str, typer.Argument(help="A name for the questions.")],
    questions: Annotated[
        list[str],
        typer.Argument(help=r"Up to ten. Each takes yes or no, unless it ends in \[number], \[text] or \[left|right]."),
    ],
    collection: Annotated[str | None, typer.Option(help="The id of a collection, in place of filters.")] = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Try questions on 20 reports of a cohort, and say how long the whole will take."""
    try:
        cohort = None if (given := Filters.model_validate(filters)) == Filters() else given
        source = {"filters": cohort, "collection_id": collection}
        request = QuestionnaireRequest.model_validate(
            {"name": name, "questions": [*map(_question, questions)]} | source
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadQuery(".".join(map(str, fault["loc"])), plain_fault(fault)) from None
    with open_context() as context:
        from services.questions import questionnaires

        _show(context, questionnaires.create(context, operator(), request), as_json, wait)


@app.command()
def start(questionnaire_id: Id, wait: Wait = True) -> None:
    """After the trial, ask all the reports."""
    _steer(questionnaire_id, "start", wait)


@app.command()
def pause(questionnaire_id: Id) -> None:
    """Stop asking for now."""
    _steer(questionnaire_id, "pause")


@app.command()
def resume(questionnaire_id: Id, wait: Wait = True) -> None:
    """Go on after a pause, or after Ctrl-C."""
    _steer(questionnaire_id, "resume", wait)


@app.command()
def retry(questionnaire_id: Id, wait: Wait = True) -> None:
    """Ask again where there was no valid answer, or the report was too long."""
    _steer(questionnaire_id, "retry", wait)


@app.command()
def cancel(questionnaire_id: Id) -> None:
    """Stop asking for good. The answers so far are kept."""
    _steer(questionnaire_id, "cancel")


@app.command("list")
def list_questionnaires() -> None:
    """List everyone's questionnaires."""
    with open_context() as context:
        from radkin.output.questions import heading
        from services.questions import results

        print("\n".join(map(heading, results.listed(context, operator()))) or "There are no questionnaires.")


@app.command()
def show(questionnaire_id: Id, as_json: AsJson = False) -> None:
    """Show the progress, and the counts of the answers."""
    with open_context() as context:
        _show(context, questionnaire_id, as_json)


@app.command()
def answers(
    questionnaire_id: Id,
    limit: Annotated[int, typer.Option(min=1, max=MAX_LIMIT, help="How many studies to show.")] = 20,
    offset: Annotated[int, typer.Option(min=0, max=10**9, help="How many to skip.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Show each study's answers, with their sentences."""
    with open_context() as context:
        from radkin.output.hits import print_response
        from schemas.api.search import SearchResponse
        from services.questions import results

        page = results.answered(context, operator(), questionnaire_id, offset, limit)
    if as_json:
        print(page.model_dump_json(indent=2))
    else:
        print_response(SearchResponse.model_validate({"hits": page.hits, "notices": page.notices}), offset)


@app.command()
def export(questionnaire_id: Id) -> None:
    """Print every study with its answers, as CSV."""
    with open_context() as context:
        from radkin.output.hits import print_notices
        from services.questions import results

        file = results.export(context, operator(), questionnaire_id, "csv")
        sys.stdout.buffer.writelines(file.content)
    print_notices(file.notices)


@app.command()
def delete(questionnaire_id: Id) -> None:
    """Delete a questionnaire, and stop its work."""
    with open_context() as context:
        from services.questions import questionnaires

        questionnaires.delete(context, operator(), questionnaire_id)
