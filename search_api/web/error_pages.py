"""Turns the JSON of a refused request into a page in the reader's locale."""

import json

from fastapi.exceptions import RequestValidationError
from starlette import types
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from schemas.errors import BadFile, outage
from schemas.messages import Message
from search_api.middleware import HttpMiddleware
from search_api.middleware.authentication import API
from search_api.middleware.concurrency import BUSY
from search_api.web.field_labels import labelled
from search_api.web.i18n import gettext, locale_of
from search_api.web.rendering import is_scripted, render

_BY_STATUS = {
    401: Message("Your sign-in has expired. Sign in again; what you typed is still here."),
    413: Message("That is more than can be uploaded at once. Choose fewer or smaller files."),
}


def _message(request: Request, status: int, headers: Headers, detail: str) -> str:
    """A page's route leaves its error in the request's state, since the JSON has only the English."""
    error = getattr(request.state, "error", None)
    if status == 503 and detail != BUSY:
        return outage(error)
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status == 400:
        return Message.worded(detail, Message("The form is damaged, or has too many files or too long a field."), {})
    if status == 429:
        return Message("Too many requests. Wait {seconds} s.", seconds=headers["retry-after"])
    if isinstance(error, RequestValidationError):
        return Message("This address is not valid: {fault}", fault=labelled(error.errors()[0]))
    if detail in ("Not Found", "Method Not Allowed"):
        return Message("There is no such page.")
    return str(error or detail)


def _page(request: Request, start: types.Message, body: bytes) -> Response:
    status, headers, detail = start["status"], Headers(scope=start), json.loads(body).get("detail", "Not Found")
    message = gettext(locale_of(request), _message(request, status, headers, detail))
    if is_scripted(request):
        error = getattr(request.state, "error", None)
        file = {"file": error.number} if isinstance(error, BadFile) else {}
        response: Response = JSONResponse({"message": message, **file}, status)
    else:
        typed = getattr(request.state, "typed", [])
        response = render(request, "notice.html", status, message=message, code=status, link=None, typed=typed)
    for name, value in headers.items():
        response.headers.setdefault(name, value)
    return response


def _wants_page(request: Request) -> bool:
    # Java's HTTP client asks for HTML too, and a PACS may be sending a feed with it.
    wants_html = "text/html" in request.headers.get("accept", "") and "authorization" not in request.headers
    return (wants_html or is_scripted(request)) and not request.scope["path"].startswith(API)


class ErrorPages(HttpMiddleware):
    async def handle(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        refusal = None

        async def send_as_page(event: types.Message) -> None:
            nonlocal refusal
            if refusal:
                await _page(Request(scope), refusal, event["body"])(scope, receive, send)
            elif event.get("status", 0) >= 400 and Headers(scope=event).get("content-type") == "application/json":
                refusal = event
            else:
                await send(event)

        await self.app(scope, receive, send_as_page if _wants_page(Request(scope)) else send)
