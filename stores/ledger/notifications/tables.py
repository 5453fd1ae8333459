"""Notifications, and the outbox. Addresses and messages are sealed."""

from sqlalchemy import Column, Double, Integer, LargeBinary, Text

from stores.ledger.tables import OF_ACCOUNT, MessageText, part_of, table

notifications = table(
    "notifications",
    Column("id", Text, primary_key=True),
    Column("account", Text, nullable=False, info=OF_ACCOUNT),
    Column("search_id", Text, info=part_of("saved_searches")),
    Column("created_at", Double, nullable=False),
    Column("sent_at", Double),
    Column("problem", MessageText),
    Column("sealed", LargeBinary, nullable=False),
)

outbox = table(
    "outbox",
    Column("id", Text, primary_key=True),
    Column("notification_id", Text, nullable=False, index=True, info=part_of("notifications")),
    Column("failures", Integer, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)
