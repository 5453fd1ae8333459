"""The HTTP server around the application."""

import uvicorn

from ingest.site import Site
from search_api.app import create_app


def serve_api(site: Site) -> None:
    uvicorn.run(
        create_app(site),
        host=site.settings.host,
        port=site.settings.port,
        # The audit is the record of access. An access log would repeat it without its protection.
        access_log=False,
        log_config=None,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
