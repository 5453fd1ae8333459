"""Daily notifications."""

from typing import Annotated

import typer
from pydantic import ValidationError

from radkin.startup import open_context, operator
from schemas.api.notifications import NewNotification, Notification
from schemas.errors import BadQuery
from schemas.messages import plain_fault

app = typer.Typer(help="Send a worklist's or a saved search's counts each day.", no_args_is_help=True)
NotificationId = Annotated[str, typer.Argument(help="As `radkin notify list` gives it.")]


def _described(each: Notification) -> str:
    about = " ".join(filter(None, (each.about, each.saved_search, each.department)))
    sent = f"last sent {each.sent_at.astimezone():%Y-%m-%d %H:%M}" if each.sent_at else "never sent"
    line = f"{each.id}  {about} for {each.account}, by {each.channel}{f' to {each.to}' if each.to else ''}: {sent}"
    return line + f", {each.waiting} waiting" * bool(each.waiting) + (f"\n    {each.problem}" if each.problem else "")


@app.command("list")
def list_(as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False) -> None:
    """Show every notification, with its last delivery and any problem."""
    with open_context() as context:
        from services.notifications import setup

        for each in setup.listed(context, operator()):
            print(each.model_dump_json() if as_json else _described(each))


@app.command()
def choices() -> None:
    """Show the channels, and every account's saved searches."""
    with open_context() as context:
        from services.notifications import setup

        found = setup.choices(context, operator())
    for channel in found.channels:
        print(f"channel {channel.name}{' (e-mail)' * channel.is_mail}")
    for search in found.saved_searches:
        print(f"saved search {search.id} of {search.account}: {search.name!r}")


@app.command()
def add(
    about: Annotated[str, typer.Argument(help="follow_up, quality or saved_search.")],
    account: Annotated[str, typer.Option(help="The account whose departments are counted.")],
    channel: Annotated[str, typer.Option(help="The name of a channel in radkin.toml.")],
    to: Annotated[str | None, typer.Option(help="For a mail channel, the recipient's address.")] = None,
    saved_search: Annotated[str | None, typer.Option(help="Its id, as `radkin notify choices` gives it.")] = None,
    department: Annotated[str | None, typer.Option(help="Count a worklist for only this department.")] = None,
    title: Annotated[str, typer.Option(help="The subject line, in place of the usual one.")] = "",
    language: Annotated[str, typer.Option(help="en or zh.")] = "en",
) -> None:
    """Add a notification, and print its id."""
    given = {"about": about, "account": account, "channel": channel, "to": to, "title": title, "language": language}
    try:
        request = NewNotification.model_validate(given | {"saved_search": saved_search, "department": department})
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadQuery(str(fault["loc"][0]), plain_fault(fault)) from None
    with open_context() as context:
        from services.notifications import setup

        print(setup.add(context, operator(), request).id)


@app.command()
def send(notification_id: NotificationId) -> None:
    """Send one now, even if there is nothing to tell. The exit status is 1 if it fails."""
    with open_context(with_model=True) as context:
        from services.notifications import setup
        from workers.inline import send_notifications

        setup.send_now(context, operator(), notification_id)
        send_notifications(context)
        sent = [each for each in setup.listed(context, operator()) if each.id == notification_id]
    print("\n".join(map(_described, sent)))
    raise typer.Exit(int(any(each.problem for each in sent)))


@app.command()
def delete(notification_id: NotificationId) -> None:
    """Delete a notification, and its messages that wait."""
    with open_context() as context:
        from services.notifications import setup

        setup.delete(context, operator(), notification_id)
    print("Deleted.")
