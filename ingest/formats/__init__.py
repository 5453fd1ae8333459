"""Readers that turn a file's bytes into records. Nothing here touches a store."""

from ingest.formats.dialect import Dialect
from ingest.formats.dispatch import Record, is_input, read

__all__ = ["Dialect", "Record", "is_input", "read"]
