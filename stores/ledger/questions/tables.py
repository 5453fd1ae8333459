"""Questionnaires. Their studies and answers are in `archive`, where a filter reads them."""

from sqlalchemy import Boolean, Column, Double, LargeBinary, Text

from stores.ledger.tables import OF_ACCOUNT, MessageText, table

questionnaires = table(
    "questionnaires",
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, index=True, info=OF_ACCOUNT),
    Column("created_at", Double, nullable=False),
    # Until it is started, only its trial is asked.
    Column("is_started", Boolean, nullable=False),
    # "paused" or "cancelled".
    Column("halt", Text),
    Column("waiting_for", MessageText),
    Column("sealed", LargeBinary, nullable=False),
)
