"""A Python client for Radkin, the radiology case search. Begin with `Client`."""

from radkin_client.client import Client
from radkin_client.errors import (
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    RadkinError,
    Unauthorized,
    Unavailable,
    UnexpectedAnswer,
    UnknownOutcome,
)
from radkin_client.filters import Filters
from radkin_client.frames import to_frame
from radkin_client.listing import Hits, Listing
from radkin_client.notices import RadkinWarning
from radkin_client.questionnaires import Question
from radkin_client.records import Hit, Notice, Study

__all__ = [
    "Client",
    "Conflict",
    "Filters",
    "Forbidden",
    "Hit",
    "Hits",
    "InvalidRequest",
    "Listing",
    "NotFound",
    "Notice",
    "Question",
    "RadkinError",
    "RadkinWarning",
    "Study",
    "Unauthorized",
    "Unavailable",
    "UnexpectedAnswer",
    "UnknownOutcome",
    "to_frame",
]
