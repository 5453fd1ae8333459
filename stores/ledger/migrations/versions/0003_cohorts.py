"""Keep each report's statements under an inverted index, in place of its finding keys. Keep samples and their marks.

The statements are made when the studies are read again, which the first worker to start asks for.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

revision = "0003"
down_revision = "0002"

_FTS5 = (
    # Every printable character but | belongs to a token, so that each tag is one.
    r"""CREATE VIRTUAL TABLE statement_tags USING fts5(
        tags, content=statements, content_rowid=id, detail=none, columnsize=0,
        tokenize="ascii tokenchars ' !""#$%&''()*+,-./:;<=>?@[\]^_`{}~'")""",
    """CREATE TRIGGER statement_added AFTER INSERT ON statements BEGIN
        INSERT INTO statement_tags (rowid, tags) VALUES (new.id, new.tags); END""",
    """CREATE TRIGGER statement_deleted AFTER DELETE ON statements BEGIN
        INSERT INTO statement_tags (statement_tags, rowid, tags) VALUES ('delete', old.id, old.tags); END""",
)


def upgrade() -> None:
    db = op.get_bind()
    op.drop_table("study_findings")
    op.create_table(
        "statements",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("study_id", sa.Text(), nullable=False, index=True),
        sa.Column("start_offset", sa.Integer(), nullable=False),
        sa.Column("end_offset", sa.Integer(), nullable=False),
        sa.Column("finding", sa.Integer()),
        sa.Column("size_mm", sa.Double()),
        sa.Column("suv", sa.Double()),
        sa.Column("percent", sa.Double()),
        sa.Column("tags", sa.Text().with_variant(TSVECTOR, "postgresql"), nullable=False),
    )
    if db.dialect.name == "sqlite":
        for statement in _FTS5:
            db.exec_driver_sql(statement)
    else:
        op.create_index("statement_tags", "statements", ["tags"], postgresql_using="gin")
    standing = sa.text("ended_by IS NULL")
    op.create_index("ix_studies_rules", "studies", ["rules"], sqlite_where=standing, postgresql_where=standing)
    op.create_table(
        "samples",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False, index=True),
        sa.Column("drawn_at", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "sampled",
        sa.Column("sample_id", sa.Text(), primary_key=True),
        sa.Column("study_id", sa.Text(), primary_key=True, index=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("is_right", sa.Boolean()),
        sa.Column("judged_key", sa.Text()),
    )
