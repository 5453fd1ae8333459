"""The administrator's page of notifications."""

from fastapi import APIRouter, Response

from schemas.api.notifications import NewNotification
from search_api.web.page import ThePage
from services.access import accounts
from services.access.authorization import departments_of, require_admin
from services.notifications import setup

router = APIRouter(prefix="/admin/notifications")


@router.get("")
def listed(page: ThePage) -> Response:
    context, caller = page.context, page.caller
    return page.render(
        "admin/notifications.html",
        notifications=setup.listed(context, caller),
        choices=setup.choices(context, caller),
        sending=setup.is_sending(context),
        accounts=[each.id for each in accounts.listed(context, caller) if each.tokens or each.oidc],
        departments=departments_of(context, caller),
    )


@router.post("")
def add(page: ThePage) -> Response:
    """`about` is a worklist, or `saved_search` and an id."""
    require_admin(page.caller)
    about, _, search_id = page.field("about").partition(" ")
    setup.add(page.context, page.caller, page.read(NewNotification, about=about, saved_search=search_id or None))
    return page.redirect("/admin/notifications", page.gettext("Added. Use Send now to try it."))


@router.post("/{notification_id}/send")
def send(notification_id: str, page: ThePage) -> Response:
    setup.send_now(page.context, page.caller, notification_id)
    return page.redirect("/admin/notifications", page.gettext("It is being sent."))


@router.post("/{notification_id}/delete")
def delete(notification_id: str, page: ThePage) -> Response:
    setup.delete(page.context, page.caller, notification_id)
    return page.redirect("/admin/notifications", page.gettext("Deleted."))
