"""What holds for every request: the gate, a limit on its size, and an answer that no cache keeps."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from schemas.access import Role
from search_api.auth.gate import CHALLENGE, Gate

MAX_JSON_BYTES = 2**20
_STREAMED, _FHIR = "/dicomweb/", "/fhir"
"""Feeds. STOW-RS limits each part as it comes, and a FHIR report may carry a PDF."""
_ANSWER_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Envelope:
    def __init__(self, app: ASGIApp, max_upload_bytes: int) -> None:
        self._app, self._max_upload_bytes = Gate(app), max_upload_bytes

    def _check_size(self, request: Request, size: int) -> None:
        """Uploads are held in memory, so only those who have signed in may send a large one."""
        caller, kind = request.state.visit.caller, request.headers.get("content-type", "").lower()
        if caller is None:
            if size > MAX_JSON_BYTES:
                raise HTTPException(401, "Sign in before sending this much.", CHALLENGE)
            return
        path = request.scope["path"]
        is_feed = caller.role is not Role.READER and path.startswith((_STREAMED, _FHIR))
        if is_feed and path.startswith(_STREAMED):
            return
        limit = self._max_upload_bytes if is_feed or kind.startswith("multipart/") else MAX_JSON_BYTES
        if size > limit:
            raise HTTPException(413, f"The body has more than {limit:,} bytes.")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0

        async def limited_receive() -> Message:
            nonlocal received
            self._check_size(request, int(request.headers.get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(request, received)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _ANSWER_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        return await self._app(scope, limited_receive, send_with_headers)
