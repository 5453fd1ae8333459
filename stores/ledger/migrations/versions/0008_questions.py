"""Keep questionnaires, their studies, and a language model's answers."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "questionnaires",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False, index=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("is_started", sa.Boolean(), nullable=False),
        sa.Column("halt", sa.Text()),
        sa.Column("waiting_for", sa.Text()),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "questioned",
        sa.Column("questionnaire_id", sa.Text(), primary_key=True),
        sa.Column("study_id", sa.Text(), primary_key=True, index=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("is_done", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_questioned_next", "questioned", ["questionnaire_id", "is_done", "position"])
    op.create_table(
        "model_answers",
        sa.Column("study_id", sa.Text(), primary_key=True),
        sa.Column("question_key", sa.Text(), primary_key=True),
        sa.Column("report_digest", sa.Text(), nullable=False, index=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("words", sa.Text()),
        sa.Column("number", sa.Double()),
        sa.Column("start_offset", sa.Integer()),
        sa.Column("end_offset", sa.Integer()),
        sa.Column("seconds", sa.Double(), nullable=False),
    )
