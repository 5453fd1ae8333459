"""Widen the index of months to all that studies are counted by."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.drop_index("ix_studies_exam_month", "studies")
    facts = ["valid_until", "department", "modalities", "body_parts", "sex", "age", "has_report", "patient_id", "id"]
    op.create_index("ix_studies_exam_month", "studies", ["exam_month", "study_date", *facts])
