"""The templates, with what every one of them may use."""

import hashlib
import json
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from schemas.messages import Locale
from search_api.web.i18n import gettext, locale_of, ngettext, pgettext

THEME_COOKIE = "radkin_theme"
ASSETS = {file.name: file.read_bytes() for file in files("search_api.web").joinpath("static").iterdir()}
_EDITION = hashlib.sha256(b"".join(ASSETS[name] for name in sorted(ASSETS))).hexdigest()[:10]


def _moment(at: datetime | None) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M}" if at else "—"


@cache
def _templates(locale: Locale) -> Environment:
    templates = Environment(
        loader=PackageLoader("search_api.web"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Jinja's own gettext would mark a translation as safe HTML. These give plain strings, which are escaped.
    functions: dict[str, Callable[..., str]] = {"_": gettext, "ngettext": ngettext, "pgettext": pgettext}
    templates.globals |= {name: partial(function, locale) for name, function in functions.items()}
    templates.globals |= {"locale": locale, "asset": f"/assets/{{}}?{_EDITION}".format}
    templates.filters |= {
        "moment": _moment,
        "counted": "{:,}".format,
        "as_json": partial(json.dumps, ensure_ascii=False),
    }
    return templates


def is_scripted(request: Request) -> bool:
    """Whether pages.js sent it, which stays on its page until it has an answer."""
    return request.headers.get("x-requested-with") == "radkin"


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    common = {
        "session": request.state.credentials.session,
        "has_model": bool(request.app.state.context.settings.llm_url),
        "path": request.url.path,
        "theme": "light" if request.cookies.get(THEME_COOKIE) == "light" else "dark",
    }
    return HTMLResponse(_templates(locale_of(request)).get_template(template).render(common | values), status)
