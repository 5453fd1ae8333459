"""Jobs, and the workers that do them."""

from sqlalchemy import Column, Double, Index, Integer, Text

from stores.ledger.tables import MessageText, table

jobs = table(
    "jobs",
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("arrived_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("generation", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease", Text, index=True),
    Column("lease_until", Double, nullable=False),
    Column("failure", MessageText),
    Column("priority", Integer, nullable=False, server_default="0"),
    Index("ix_jobs_due", "kind", "due_at"),
    Index("ix_jobs_priority", "kind", "priority", "due_at"),
)

heartbeats = table(
    "heartbeats",
    Column("queue", Text, primary_key=True),
    Column("alive_until", Double, nullable=False),
)
