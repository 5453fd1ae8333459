"""How many requests are served at once. Under overload the others get 503, and are not queued without end."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

import anyio
from starlette import types
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from schemas.api.access import Caller, Role
from schemas.errors import Unavailable
from schemas.messages import Message
from schemas.settings import Settings
from search_api.middleware import HEALTH_PATHS, HttpMiddleware
from services.health import shed_requests

T = TypeVar("T")

BUSY = Message("Radkin is busy. Try again in a few seconds.")
FEED_PATHS = DICOMWEB_PATH, _ = "/dicomweb/", "/fhir"
SMALL_BODY_BYTES = 2**17
"""Enough for any search by text. A larger body counts as an upload."""
AFTER_BODY = "radkin.receive_after_body"
"""In the scope of a request whose body has been buffered: the `receive` that tells of a disconnection."""
_SEARCH_PATH = re.compile(
    r"/v1/counts|/counts(/[^/]+)?|"
    r"/v1/search|/search/[^/]+|/cohorts/(?!suggest)[^/]+|/(v1/saved-searches|saved)/[^/]+/(look|unseen)"
)


def is_feed(path: str, caller: Caller) -> bool:
    return caller.role is not Role.READER and path.startswith(FEED_PATHS)


class ReservedThreads:
    """Threads for work that must go on while the lanes are full, such as checking tokens."""

    def __init__(self, count: int, wait_seconds: float) -> None:
        self._limiter, self._wait_seconds = anyio.CapacityLimiter(count), wait_seconds

    async def run(self, function: Callable[..., T], *arguments: object) -> T:
        # Only the wait for a thread is cut short. A function that has begun runs to its end.
        with anyio.move_on_after(self._wait_seconds):
            return await anyio.to_thread.run_sync(function, *arguments, limiter=self._limiter)
        raise Unavailable(BUSY)


class Lane:
    """A number of slots, and a bounded queue in which callers take turns, so that one script cannot shut others out."""

    def __init__(self, name: str, slots: int, queue_length: int, wait_seconds: float) -> None:
        self.slots, self._queue_length, self._wait_seconds = slots, queue_length, wait_seconds
        self._free = anyio.Semaphore(slots, fast_acquire=True)
        self._turns = defaultdict[str, anyio.Lock](lambda: anyio.Lock(fast_acquire=True))
        self._waiting: dict[anyio.CancelScope, str] = {}
        """The caller of each waiting request, oldest first."""
        self._shed = {reason: shed_requests(name, reason) for reason in ("queue", "wait", "memory")}

    def refusal(self, reason: str) -> HTTPException:
        self._shed[reason].inc()
        return HTTPException(503, BUSY, {"Retry-After": "5"})

    @asynccontextmanager
    async def slot(self, caller: str) -> AsyncIterator[None]:
        """Raises a 503 if the queue is full, or the wait too long."""
        if len(self._waiting) >= self._queue_length + self._free.value:
            self._make_room_for(caller)
        with anyio.move_on_after(self._wait_seconds) as wait:
            self._waiting[wait] = caller
            try:
                # Only one request of each caller waits at the semaphore, which serves in order of arrival.
                async with self._turns[caller]:
                    await self._free.acquire()
            finally:
                was_displaced = self._waiting.pop(wait, None) is None
        if wait.cancelled_caught:
            raise self.refusal("queue" if was_displaced else "wait")
        try:
            yield
        finally:
            self._free.release()

    def _make_room_for(self, caller: str) -> None:
        """Refuse the newest request of whoever has the most waiting, unless `caller` has nearly as many."""
        counts = Counter(self._waiting.values())
        newest = max(reversed(self._waiting), key=lambda wait: counts[self._waiting[wait]], default=None)
        if newest is None or counts[self._waiting[newest]] <= counts[caller] + 1:
            raise self.refusal("queue")
        del self._waiting[newest]
        newest.cancel()


class Lanes:
    """Each kind of slow work has a lane, so that it holds up no other kind."""

    def __init__(self, settings: Settings) -> None:
        searches, queued, seconds = settings.concurrent_searches, settings.queued_searches, settings.queue_seconds
        self.search = Lane("search", searches, queued, seconds)
        self.upload = Lane("upload", max(searches // 2, 1), queued, seconds)
        self.export = Lane("export", 4, 32, seconds)
        self.feed = Lane("feed", 16, 256, seconds)
        # Each results page asks for twenty previews, and through an HTTP/2 proxy for all at once.
        self.other = Lane("other", 6, 1024, seconds)

    def size_thread_pools(self) -> None:
        """One thread for each slot, so that no lane waits for another's. Searches run in asyncio's own pool."""
        lanes = self.search, self.upload, self.export, self.feed, self.other
        anyio.to_thread.current_default_thread_limiter().total_tokens = sum(lane.slots for lane in lanes)
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(self.search.slots + self.upload.slots))

    def of(self, request: Request) -> Lane:
        path, caller = request.scope["path"], request.state.credentials.caller
        if caller is None:
            return self.other
        if is_feed(path, caller):
            return self.feed
        if path.endswith("/export"):
            return self.export
        if path == "/v1/search/image" or int(request.headers.get("content-length", 0)) > SMALL_BODY_BYTES:
            return self.upload
        return self.search if _SEARCH_PATH.fullmatch(path) else self.other


@dataclass(eq=False)
class ConcurrencyLimit(HttpMiddleware):
    """Serves a request once its lane has a free slot. Health checks do not wait."""

    lanes: Lanes

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in HEALTH_PATHS:
            await self.app(scope, receive, send)
            return
        request = Request(scope)
        lane, caller = self.lanes.of(request), request.state.credentials.caller
        async with AsyncExitStack() as slot:
            await slot.enter_async_context(lane.slot(caller.name if caller else ""))
            # The client may have given up while it waited.
            if (connection := scope.get(AFTER_BODY)) and await Request(scope, connection).is_disconnected():
                raise ClientDisconnect

            async def release_and_send(message: types.Message) -> None:
                await slot.aclose()
                await send(message)

            # Only an export works while it answers. Elsewhere a slow client would hold its slot for nothing.
            await self.app(scope, receive, send if lane is self.lanes.export else release_and_send)
