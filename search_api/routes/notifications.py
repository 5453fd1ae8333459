"""Daily notifications, for administrators."""

from fastapi import APIRouter

from schemas.api.notifications import NewNotification, Notification, NotificationChoices
from search_api.routes.dependencies import TheCaller, TheContext
from search_api.routes.error_responses import problems
from services.notifications import setup

router = APIRouter(prefix="/v1/notifications", tags=["administration"], responses=problems(401, 403, 503))


@router.get("", name="notifications")
def list_notifications(context: TheContext, caller: TheCaller) -> list[Notification]:
    """Every notification, with its last delivery and any problem."""
    return setup.listed(context, caller)


@router.get("/choices")
def notification_choices(context: TheContext, caller: TheCaller) -> NotificationChoices:
    """The channels, and every account's saved searches."""
    return setup.choices(context, caller)


@router.post("", status_code=201)
def add_notification(request: NewNotification, context: TheContext, caller: TheCaller) -> Notification:
    """Send a worklist's or a saved search's counts each day."""
    return setup.add(context, caller, request)


@router.post("/{notification_id}/send", status_code=202, responses=problems(404))
def send_notification(notification_id: str, context: TheContext, caller: TheCaller) -> None:
    """Have a worker send it now, even if there is nothing to tell."""
    setup.send_now(context, caller, notification_id)


@router.delete("/{notification_id}", status_code=204, responses=problems(404))
def delete_notification(notification_id: str, context: TheContext, caller: TheCaller) -> None:
    """Delete a notification, and its messages that wait."""
    setup.delete(context, caller, notification_id)
