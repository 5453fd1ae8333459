"""De-identified studies. One leaves search at `valid_until`, and may be purged from `expires_at`."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Double, Index, Integer, Text

from stores.ledger.tables import part_of, table

studies = table(
    "studies",
    Column("id", Text, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("ended_by", Text),
    Column("absorbed_by", Text, index=True),
    Column("valid_until", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
    Column("derived_at", Double, nullable=False),
    Column("rules", Text, nullable=False),
    Column("patient_id", Text, nullable=False, index=True),
    Column("department", Text, nullable=False, index=True),
    Column("modalities", Text, nullable=False),
    Column("body_parts", Text, nullable=False),
    Column("sex", Text),
    Column("age", Integer),
    Column("study_date", Date),
    Column("has_report", Boolean, nullable=False),
    Column("has_images", Boolean, nullable=False),
    Column("content", Text),
    Column("reading", Text),
    Column("exam_month", Text),
    Column("masked_day", Integer),
    Index("ix_studies_exam_month", "exam_month", "study_date"),
)

study_findings = table(
    "study_findings",
    Column("study_id", Text, primary_key=True, info=part_of("studies")),
    Column("finding", Text, primary_key=True),
    Column("assertion", Text, primary_key=True),
    Index("ix_study_findings_finding", "finding", "assertion", "study_id"),
)

retention_rules = table(
    "retention_rules",
    Column("rule_key", Text, primary_key=True),
    Column("purges_from", Double, nullable=False),
)

last_losses = table(
    "last_losses",
    Column("rules_key", Text, primary_key=True),
    Column("at", Double, nullable=False),
)
