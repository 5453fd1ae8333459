"""Counts of studies and patients."""

from collections.abc import Mapping
from typing import Any

from radkin_client import notices
from radkin_client.records import Counts, Notice
from radkin_client.transport import Call, Transport, given


def count(transport: Transport, filters: Mapping[str, Any], by: str | None = None, top: int | None = None) -> Counts:
    call = Call("POST", "/v1/counts", given(filters=filters, by=by, top=top), only_reads=True)
    return notices.told(transport.ask(call, Counts))


def check(transport: Transport, filters: Mapping[str, Any]) -> list[Notice]:
    """Warn of how filters are read, before a call whose own answer does not say."""
    return count(transport, filters).notices if filters else []
