"""The FastAPI application: its routes, how errors are answered, and its warm-up."""

import gc
import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.formparsers import MultiPartParser

from ingest.site import Site
from schemas.errors import BadQuery, Forbidden, NotFound, RadkinError, TooSlow
from search_api import pages
from search_api.envelope import Envelope
from search_api.models.warmth import Warmer
from search_api.routes import admin, feeds, health, identity, models, research, review, search
from search_api.searching import warm_up

log = logging.getLogger(__name__)

_STATUS = {Forbidden: 403, NotFound: 404, TooSlow: 504}


def _warm(site: Site, done: threading.Event) -> None:
    told = ""
    while not done.is_set() and not site.stopping.is_set():
        try:
            warm_up(site, site.live_version())
            # The lexicon and the models live for good. Walking them in every full collection would stall a search.
            gc.freeze()
            done.set()
        except RadkinError as error:
            if told != (told := str(error)):
                log.warning("The API is not ready. %s", error)
            site.stopping.wait(1)


async def _answer_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, BadQuery):
        error = RequestValidationError(
            [{"type": "value_error", "loc": ["body", *error.field.split(".")], "msg": str(error)}]
        )
    if isinstance(error, RequestValidationError):
        # Pydantic's errors quote the input, which may hold a name.
        return JSONResponse({"detail": [{key: e[key] for key in ("type", "loc", "msg")} for e in error.errors()]}, 422)
    if status := _STATUS.get(type(error)):
        return JSONResponse({"detail": str(error)}, status)
    if request.app.state.warm.is_set():
        log.warning("A request could not be served. %s", error)
    return JSONResponse(
        {"detail": "Radkin is starting, or one of its stores is down. Try again soon."}, 503, {"Retry-After": "5"}
    )


def create_app(site: Site) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=_warm, args=(site, app.state.warm), daemon=True).start()
        Warmer(site).start()
        yield

    # An upload has not been de-identified, so it must not spill into a temporary file.
    MultiPartParser.spool_max_size = site.settings.max_upload_bytes + 1
    app = FastAPI(
        title="Radkin",
        summary="Radiology case search, in Chinese and English.",
        version=version("radkin"),
        lifespan=lifespan,
        # FastAPI's own viewers load scripts from outside the hospital.
        docs_url=None,
        redoc_url=None,
        exception_handlers={RadkinError: _answer_error, RequestValidationError: _answer_error},
    )
    app.state.site, app.state.warm = site, threading.Event()
    app.add_middleware(Envelope, max_upload_bytes=site.settings.max_upload_bytes)
    for routes in (search, research, identity, feeds, admin, review, models, health):
        app.include_router(routes.router)
    pages.install(app)
    return app
