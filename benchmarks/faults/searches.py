"""Searches for studies that were searchable before, and what came of each."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx

from benchmarks.faults.feed import word
from services.search.completeness import CATCHING_UP

FOUND, NO_API, UNAVAILABLE, WARNED = "found", "no API", "503", "missed, with a warning"
ACCEPTABLE = {FOUND, NO_API, UNAVAILABLE, WARNED}


@dataclass(frozen=True)
class Search:
    outcome: str
    seconds: float
    during: str
    """The fault, if it was one that no search can get past."""

    @property
    def is_acceptable(self) -> bool:
        return self.outcome in ({NO_API, UNAVAILABLE} if self.during else ACCEPTABLE)


def _outcome(api: httpx.Client, number: int) -> str:
    try:
        answer = api.post("/v1/search", json={"text": word(number)})
    except httpx.TimeoutException:
        return "no answer"
    except httpx.TransportError:
        return NO_API
    if answer.status_code != 200:
        return str(answer.status_code)
    if any(word(number) in hit["findings"] + hit["impression"] for hit in answer.json()["hits"]):
        return FOUND
    return WARNED if CATCHING_UP.model_dump() in answer.json()["notices"] else "missed"


@dataclass
class Searcher:
    api: httpx.Client
    searchable: int = 0
    made: list[Search] = field(default_factory=list)

    def search(self, during: str = "", has_lasted: Callable[[], bool] = lambda: True) -> None:
        began = time.monotonic()
        outcome = _outcome(self.api, random.randrange(self.searchable))
        self.made.append(Search(outcome, time.monotonic() - began, during if has_lasted() else ""))
