"""The reading-room pages. They call the same services as the API, so scope and audit hold for them too."""

from fastapi import FastAPI

from search_api.pages.frame import Frame
from search_api.pages.routes import accounts, admin, assets, collections, models, results, search, signing, studies


def install(app: FastAPI) -> None:
    for routes in (assets, signing, search, results, studies, collections, admin, models, accounts):
        app.include_router(routes.router, include_in_schema=False)
    app.add_middleware(Frame)
