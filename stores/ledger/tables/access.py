"""Who may read, and who did."""

from sqlalchemy import JSON, Column, Double, LargeBinary, Table, Text

from stores.ledger.tables.base import Serial, metadata

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("departments", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("sealed", LargeBinary),
    Column("study_ids", JSON, nullable=False),
)
