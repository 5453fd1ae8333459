"""Telling a Milvus that is down or frozen from one that is busy."""

import socket
from contextlib import suppress
from urllib.parse import urlsplit

from schemas.errors import Outage
from schemas.settings import Settings
from stores.index.lite import socket_stem

_SECONDS = 3


def _connect(settings: Settings) -> socket.socket | None:
    if settings.milvus_uri:
        address = urlsplit(settings.milvus_uri)
        port = address.port or (443 if address.scheme == "https" else 19530)
        return socket.create_connection((address.hostname, port), _SECONDS)
    line = socket.socket(socket.AF_UNIX)
    line.settimeout(_SECONDS)
    if line.connect_ex(f"{socket_stem((settings.home / 'milvus').resolve())}:1") == 0:
        return line
    # Whoever needs Milvus Lite starts it.
    line.close()
    return None


def ping(settings: Settings) -> None:
    """A call would wait its turn behind the others. This is answered, or hung up on, by the server's network layer."""
    try:
        if line := _connect(settings):
            with line, suppress(ConnectionError):
                line.sendall(b"GET / HTTP/1.0\r\n\r\n")
                line.recv(1)
    except OSError:
        raise Outage("Milvus cannot be used: it does not answer.") from None
