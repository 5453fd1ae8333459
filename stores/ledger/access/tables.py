"""Who may read."""

from sqlalchemy import JSON, Boolean, Column, Double, Text

from stores.ledger.tables import OF_ACCOUNT, table

accounts = table(
    "accounts",
    Column("id", Text, primary_key=True),
    Column("created_at", Double, nullable=False),
)

subjects = table(
    "subjects",
    Column("issuer", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("account", Text, nullable=False, info=OF_ACCOUNT),
)

tokens = table(
    "tokens",
    Column("id", Text, primary_key=True),
    Column("digest", Text, unique=True),
    Column("is_link", Boolean, nullable=False),
    Column("name", Text, nullable=False),
    Column("account", Text, nullable=False, info=OF_ACCOUNT),
    Column("role", Text, nullable=False),
    Column("departments", JSON, nullable=False),
    Column("reidentify", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("revoked", Boolean, nullable=False),
)

sessions = table(
    "sessions",
    Column("digest", Text, primary_key=True),
    Column("token_id", Text),
    Column("name", Text, nullable=False),
    Column("account", Text, nullable=False, info=OF_ACCOUNT),
    Column("role", Text, nullable=False),
    Column("departments", JSON, nullable=False),
    Column("reidentify", Boolean, nullable=False),
    Column("credential", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# The rights that the identity provider last gave, for what is counted while their holder is away.
sign_ins = table(
    "sign_ins",
    Column("credential", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("account", Text, nullable=False, info=OF_ACCOUNT),
    Column("role", Text, nullable=False),
    Column("departments", JSON, nullable=False),
    Column("reidentify", Boolean, nullable=False),
    Column("at", Double, nullable=False),
)
