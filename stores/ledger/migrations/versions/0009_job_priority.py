"""Give each job a priority, so that new studies overtake the reading again of stored ones."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("priority", sa.Integer(), nullable=False, server_default="0"))
    op.create_index("ix_jobs_priority", "jobs", ["kind", "priority", "due_at"])
