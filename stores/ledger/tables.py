"""The ledger's tables. Times are seconds since 1970; `sealed` columns are encrypted and `*_key` ones keyed hashes."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# SQLite numbers rows by itself only in a column of exactly this type.
Serial = BigInteger().with_variant(Integer, "sqlite")

vault_keys = Table(
    "vault_keys",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("wrapped", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("arrived_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("generation", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease", Text, index=True),
    Column("lease_until", Double, nullable=False),
    Column("failure", Text),
    Index("ix_jobs_due", "kind", "due_at"),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("queue", Text, primary_key=True),
    Column("alive_until", Double, nullable=False),
)

files = Table(
    "files",
    metadata,
    Column("path_key", Text, primary_key=True),
    Column("signature", Text, nullable=False),
    Column("item_id", Text, nullable=False),
)

items = Table(
    "items",
    metadata,
    Column("id", Text, primary_key=True),
    Column("state", Text, nullable=False, index=True),
    Column("reason", Text),
    Column("source", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("spool_key", Text),
    Column("sealed", LargeBinary, nullable=False),
    Column("arrived_at", Double, nullable=False, index=True),
)

item_parts = Table(
    "item_parts",
    metadata,
    Column("item_id", Text, primary_key=True),
    Column("part_id", Text, primary_key=True, index=True),
)

patients = Table(
    "patients",
    metadata,
    Column("pseudonym", Text, primary_key=True),
    Column("value_key", Text, nullable=False, index=True),
    Column("has_issuer", Boolean, nullable=False),
    Column("patient_id", Text, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("arrived_at", Double, nullable=False),
)

merges = Table(
    "merges",
    metadata,
    Column("retired", Text, primary_key=True),
    Column("survivor", Text, primary_key=True, index=True),
)

records = Table(
    "records",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("content_key", Text, nullable=False, unique=True),
    Column("is_report", Boolean, nullable=False),
    Column("study_id", Text, nullable=False, index=True),
    Column("accession_key", Text, index=True),
    Column("uid_key", Text, index=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("arrived_at", Double, nullable=False),
)

record_patients = Table(
    "record_patients",
    metadata,
    Column("record_id", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("pseudonym", Text, nullable=False, index=True),
)

instances = Table(
    "instances",
    metadata,
    Column("id", Text, primary_key=True),
    Column("record_id", BigInteger, nullable=False, index=True),
    Column("held_item_id", Text, index=True),
    Column("sealed", LargeBinary, nullable=False),
)

key_frames = Table(
    "key_frames",
    metadata,
    Column("instance_id", Text, primary_key=True),
    Column("frame", Integer, primary_key=True),
    Column("image_id", Text, nullable=False),
    Column("content_key", Text, nullable=False),
    Column("object_key", Text, nullable=False),
)

links = Table(
    "links",
    metadata,
    Column("record_id", BigInteger, primary_key=True),
    Column("study_id", Text, primary_key=True, index=True),
)

conflicts = Table(
    "conflicts",
    metadata,
    Column("record_id", BigInteger, primary_key=True),
    Column("other_id", BigInteger, primary_key=True),
    Column("reason", Text, nullable=False),
)

studies = Table(
    "studies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("ended_by", Text),
    Column("absorbed_by", Text, index=True),
    Column("valid_until", BigInteger, nullable=False),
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
)

study_findings = Table(
    "study_findings",
    metadata,
    Column("study_id", Text, primary_key=True),
    Column("finding", Text, primary_key=True),
    Column("assertion", Text, primary_key=True),
    Index("ix_study_findings_finding", "finding", "assertion", "study_id"),
)

index_versions = Table(
    "index_versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("spec", Text, nullable=False),
    Column("live", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
)

entries = Table(
    "entries",
    metadata,
    Column("study_id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("report_rows", Integer, nullable=False),
    Column("image_rows", Integer, nullable=False),
    Column("terms", LargeBinary, nullable=False),
)

vectors = Table(
    "vectors",
    metadata,
    Column("study_id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("side", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("content_key", Text, nullable=False, index=True),
    Column("vector", LargeBinary, nullable=False),
)

term_counts = Table(
    "term_counts",
    metadata,
    Column("version", Integer, primary_key=True),
    Column("term", BigInteger, primary_key=True),
    Column("reports", BigInteger, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("departments", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("sealed", LargeBinary),
    Column("study_ids", JSON, nullable=False),
)
