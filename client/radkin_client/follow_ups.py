"""The worklist of follow-ups that reports recommend."""

from dataclasses import dataclass
from typing import Literal

from radkin_client import notices
from radkin_client.listing import Listing, Page
from radkin_client.records import FollowUpSummary, WorklistEntry, WorklistPage
from radkin_client.transport import Call, Transport, given, route

Shown = Literal["pending", "overdue", "due", "upcoming", "conditional", "done", "closed", "all"]


@dataclass(frozen=True, repr=False)
class FollowUps:
    _transport: Transport

    def list(
        self, show: Shown = "pending", *, department: str | None = None, month: str | None = None
    ) -> Listing[WorklistEntry]:
        """`pending` is what is due or overdue. `month`, such as `2024-03`, is that of the recommending study."""

        def fetch(offset: int, limit: int) -> Page[WorklistEntry]:
            query = given(show=show, department=department, month=month, offset=offset, limit=limit)
            page = self._transport.ask(Call("GET", "/v1/follow-ups", query=query), WorklistPage)
            return Page({entry.id: entry for entry in page.entries}, page.more, notices=page.notices)

        return Listing(WorklistEntry, fetch)

    def summary(self, department: str | None = None) -> FollowUpSummary:
        """The size of each list, and how many were completed in each month."""
        call = Call("GET", "/v1/follow-ups/summary", query=given(department=department))
        return notices.told(self._transport.ask(call, FollowUpSummary))

    def close(self, entry_id: str, reason: str) -> None:
        self._transport.do(Call("POST", route("/v1/follow-ups/{}/close", entry_id), {"reason": reason}))

    def reopen(self, entry_id: str) -> None:
        self._transport.do(Call("POST", route("/v1/follow-ups/{}/reopen", entry_id)))
