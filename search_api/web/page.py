"""What a page's route is handed: who is asking, in which language, and the form that they sent."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData

from runtime.context import Context
from schemas.api.access import Caller
from schemas.errors import BadQuery, RadkinError
from schemas.messages import Locale
from search_api.routes.dependencies import TheContext, TheSession
from search_api.web import i18n
from search_api.web.field_labels import field_of, labelled
from search_api.web.rendering import is_scripted, render
from services.access.sessions import LINK_PATH

M = TypeVar("M", bound=BaseModel)

MAX_FILES = 5000
_WORTH_KEEPING = ("text", "name", "about", "note", "reason", "recipe")


def own_path(url: str) -> str:
    """Where to return to. A browser reads `//host` and `/\\host` as another site."""
    return url if url.startswith("/") and url[1:2] not in ("/", "\\") and url.isprintable() else "/"


def validated(model: type[M], values: dict[str, Any]) -> M:
    """The first fault, in a sentence that labels its field and does not quote it."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadQuery(field_of(fault), labelled(fault)) from None


@dataclass(frozen=True)
class Guest:
    """A request for a page by someone who need not have signed in."""

    request: Request
    context: Context
    form: FormData

    @property
    def locale(self) -> Locale:
        return i18n.locale_of(self.request)

    def gettext(self, text: str, /, **values: object) -> str:
        return i18n.gettext(self.locale, text, **values)

    def ngettext(self, singular: str, plural: str, n: int) -> str:
        return i18n.ngettext(self.locale, singular, plural, n)

    def field(self, name: str) -> str:
        return next(iter(self.fields(name)), "")

    def fields(self, name: str) -> list[str]:
        return [each.replace("\r\n", "\n") for each in self.form.getlist(name) if isinstance(each, str) and each]

    def read(self, model: type[M], **given: Any) -> M:
        """A field that was left empty takes the model's default."""
        typed = {name: self.field(name) for name in model.model_fields if self.field(name)}
        return validated(model, typed | given)

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return render(self.request, template, status, **values)

    def redirect(self, path: str, message: str = "") -> Response:
        if is_scripted(self.request):
            return JSONResponse({"go": path, "message": message})
        return RedirectResponse(path, 303)

    def back(self, message: str = "") -> Response:
        """To the page that the form was on, loaded afresh."""
        came_from = urlsplit(self.request.headers.get("referer", "/"))
        return self.redirect(own_path(came_from._replace(scheme="", netloc="").geturl()), message)

    def notice(self, message: str, link: tuple[str, str] | None = None, failed: bool = False) -> Response:
        """An answer that is shown beside its form. `link` is a label and an address. `failed` marks it as bad news."""
        if is_scripted(self.request):
            return JSONResponse({"message": message, "link": link, "failed": failed})
        return self.render("notice.html", message=message, code=None, link=link, typed=[])

    def set_cookie(self, response: Response, name: str, value: str, seconds: int | None = None) -> Response:
        secure = self.context.settings.url.startswith("https:") or self.request.url.scheme == "https"
        response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=secure)
        return response


@dataclass(frozen=True)
class Page(Guest):
    caller: Caller


async def _guest(request: Request, context: TheContext) -> AsyncIterator[Guest]:
    async with request.form(max_files=MAX_FILES) as form:
        guest = Guest(request, context, form)
        # An error page shows both what was typed and the error.
        request.state.typed = [typed for name in _WORTH_KEEPING for typed in guest.fields(name)]
        try:
            yield guest
        except (RadkinError, RequestValidationError) as error:
            request.state.error = error
            raise


TheGuest = Annotated[Guest, Depends(_guest)]


async def _page(guest: TheGuest, session: TheSession) -> Page:
    request = guest.request
    if session is None:
        if request.method == "GET" and not is_scripted(request):
            here = request.url.replace(scheme="", netloc="")
            raise HTTPException(303, headers={"Location": f"{LINK_PATH}?{urlencode({'next': str(here)})}"})
        raise HTTPException(401)
    if request.method != "GET":
        session.check_csrf(guest.field("csrf"))
    return Page(request, guest.context, guest.form, session.caller)


ThePage = Annotated[Page, Depends(_page)]
