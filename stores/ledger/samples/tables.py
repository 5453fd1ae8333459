"""Samples and their studies. `judged_key` is a keyed hash of the report that a mark was given for."""

from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, Text

from stores.ledger.tables import OF_ACCOUNT, part_of, table

samples = table(
    "samples",
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, index=True, info=OF_ACCOUNT),
    Column("drawn_at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

sampled = table(
    "sampled",
    Column("sample_id", Text, primary_key=True, info=part_of("samples")),
    Column("study_id", Text, primary_key=True, index=True, info=part_of("studies")),
    Column("position", Integer, nullable=False),
    Column("is_right", Boolean),
    Column("judged_key", Text),
)
