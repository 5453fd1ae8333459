"""Widen the index of months to all that studies are counted by. Add notifications."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.drop_index("ix_studies_exam_month", "studies")
    facts = ["valid_until", "department", "modalities", "body_parts", "sex", "age", "has_report", "patient_id", "id"]
    op.create_index("ix_studies_exam_month", "studies", ["exam_month", "study_date", *facts])
    op.create_table(
        "notifications",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("search_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("notification_id", sa.Text(), nullable=False, index=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "sign_ins",
        sa.Column("credential", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("name", "account", "role")),
        sa.Column("departments", sa.JSON(), nullable=False),
        sa.Column("reidentify", sa.Boolean(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
    )
