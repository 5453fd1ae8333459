"""Note the real month of each study, and its masked day. Start-up fills them in, since that needs the site's secret.

Note the fingerprints of refused rows too.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("studies", sa.Column("exam_month", sa.Text(), nullable=True))
    op.add_column("studies", sa.Column("masked_day", sa.Integer(), nullable=True))
    op.create_index("ix_studies_exam_month", "studies", ["exam_month", "study_date"])
    facts = "department valid_until has_report patient_id exam_month study_date modalities body_parts sex age rules id"
    op.create_index("ix_studies_facts", "studies", facts.split())
    op.create_table(
        "refused_rows",
        sa.Column("item_id", sa.Text(), nullable=False),
        sa.Column("fingerprint_key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("item_id"),
    )
    op.create_index("ix_refused_rows_fingerprint_key", "refused_rows", ["fingerprint_key"])
    # A saved search has checked the studies that came before its last look.
    op.add_column("saved_searches", sa.Column("watched_from", sa.Double(), nullable=True))
    op.execute("UPDATE saved_searches SET watched_from = looked_at")
