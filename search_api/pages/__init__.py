"""The reading-room pages. They call the same services as the API, so scope and audit hold for them too."""

from search_api.pages.routes import accounts, admin, assets, collections, models, results, search, signing, studies

ROUTERS = [each.router for each in (assets, signing, search, results, studies, collections, admin, models, accounts)]
