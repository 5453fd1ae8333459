"""A site's API on loopback. It is not warmed up, so a site without an index loads no tower."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from search_api.app import create_app


@contextmanager
def served(site):
    """Yields its URL. A request that comes before the server has started waits in the socket's queue."""
    server = uvicorn.Server(uvicorn.Config(create_app(site), lifespan="off", log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
