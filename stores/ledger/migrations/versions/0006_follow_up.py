"""Keep recommended follow-ups, doubts about reports, their closures, what each study examined, and its lesions."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "examinations",
        *_texts("study_id", "patient_id", "department"),
        sa.Column("month", sa.Text()),
        sa.Column("masked_day", sa.Integer()),
        *_texts("rules", "content"),
        sa.PrimaryKeyConstraint("study_id"),
    )
    op.create_table(
        "follow_ups",
        *_texts("id", "study_id"),
        sa.Column("place", sa.Integer(), nullable=False),
        *_texts("marks"),
        sa.Column("closure_id", sa.Text()),
        sa.Column("done_by", sa.Text()),
        *_texts("state"),
        sa.Column("conditional", sa.Boolean(), nullable=False),
        *_texts("exam_month", "opens_month", "due_month"),
        sa.Column("least_days", sa.Integer(), nullable=False),
        sa.Column("most_days", sa.Integer(), nullable=False),
        *_texts("modality", "content"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "report_flags",
        *_texts("id", "study_id"),
        sa.Column("place", sa.Integer(), nullable=False),
        *_texts("marks"),
        sa.Column("closure_id", sa.Text()),
        *_texts("kind", "exam_month", "content"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "closures",
        *_texts("id", "study_id", "marks"),
        sa.Column("was_done", sa.Boolean(), nullable=False),
        sa.Column("closed_by", sa.Text()),
        sa.Column("closed_at", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "feed_months",
        *_texts("month"),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("month"),
    )
    op.create_table(
        "sightings",
        *_texts("study_id"),
        sa.Column("least_mm", sa.Double()),
        sa.Column("most_mm", sa.Double()),
        *_texts("content"),
        sa.PrimaryKeyConstraint("study_id"),
    )
    op.create_index("ix_examinations_patient_id", "examinations", ["patient_id"])
    op.create_index("ix_examinations_rules", "examinations", ["rules"])
    for table in ("follow_ups", "report_flags", "closures"):
        op.create_index(f"ix_{table}_study_id", table, ["study_id"])
    op.create_index("ix_follow_ups_done_by", "follow_ups", ["done_by"])
    op.create_index("ix_follow_ups_state", "follow_ups", ["state", "due_month", "id"])
    op.create_index("ix_report_flags_month", "report_flags", ["exam_month", "id"])
