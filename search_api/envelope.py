"""What holds for every request: a limit on its size, and an answer that no cache keeps."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_JSON_BYTES = 2**20
_ANSWER_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Envelope:
    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self._app, self._max_upload_bytes = app, max_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        limit = self._max_upload_bytes if headers.get("content-type", "").startswith("multipart/") else MAX_JSON_BYTES
        too_large = HTTPException(413, f"The body has more than {limit:,} bytes.")
        received = 0

        async def limited_receive() -> Message:
            nonlocal received
            if int(headers.get("content-length", 0)) > limit:
                raise too_large
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _ANSWER_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        return await self._app(scope, limited_receive, send_with_headers)
