"""Accounts, the authors of notes, and the order and tags of a collection's studies.

Each name that holds a token or owns something becomes an account, whose id is that name.
"""

import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_NAMES = """
SELECT name FROM tokens UNION SELECT name FROM sessions UNION SELECT owner FROM collections
UNION SELECT added_by FROM collected UNION SELECT owner FROM saved_searches UNION SELECT owner FROM drafts
"""
# The audit knows who last signed in under each name from the identity provider, but not at which provider. Such a
# row is matched by its subject and name, and its stand-in for an issuer only keeps the key unique.
_SUBJECTS = """
INSERT INTO subjects (issuer, subject, name, account)
SELECT 'before ' || caller, substr(credential, 9), caller, caller FROM audit WHERE id IN (
    SELECT max(id) FROM audit WHERE credential LIKE 'subject %' AND caller IN (SELECT id FROM accounts) GROUP BY caller
)
"""


def _accounts() -> None:
    op.create_table(
        "accounts",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("created_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "subjects",
        sa.Column("issuer", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
    )
    for table in ("tokens", "sessions"):
        op.add_column(table, sa.Column("account", sa.Text(), nullable=False, server_default=""))
        op.execute(f"UPDATE {table} SET account = name")
    opened = "coalesce((SELECT min(created_at) FROM tokens WHERE tokens.name = known.name), :now)"
    insert = f"INSERT INTO accounts (id, created_at) SELECT name, {opened} FROM ({_NAMES}) AS known"
    op.execute(sa.text(insert).bindparams(now=time.time()))
    op.execute(sa.text(_SUBJECTS))


def _of_a_member(table: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        table,
        sa.Column("collection_id", sa.Text(), primary_key=True),
        sa.Column("study_id", sa.Text(), primary_key=True, index=True),
        *columns,
    )


def upgrade() -> None:
    _accounts()
    op.add_column("collected", sa.Column("position", sa.Double(), nullable=False, server_default="0"))
    op.execute("UPDATE collected SET position = added_at")
    _of_a_member("collected_tags", sa.Column("sealed", sa.LargeBinary(), nullable=False))
    _of_a_member(
        "note_authors",
        sa.Column("author", sa.Text(), primary_key=True),
        sa.Column("written_at", sa.Double(), nullable=False),
    )
