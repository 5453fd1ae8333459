"""Questionnaires, their studies, and answers. An answer belongs to no questionnaire: any may use it."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, Text

from stores.ledger.tables import OF_ACCOUNT, MessageText, part_of, table

questionnaires = table(
    "questionnaires",
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, index=True, info=OF_ACCOUNT),
    Column("created_at", Double, nullable=False),
    # Until it is started, only its trial is asked.
    Column("is_started", Boolean, nullable=False),
    # "paused" or "cancelled".
    Column("halt", Text),
    Column("waiting_for", MessageText),
    Column("sealed", LargeBinary, nullable=False),
)

questioned = table(
    "questioned",
    Column("questionnaire_id", Text, primary_key=True, info=part_of("questionnaires")),
    Column("study_id", Text, primary_key=True, index=True, info=part_of("studies")),
    Column("position", Integer, nullable=False),
    Column("is_done", Boolean, nullable=False),
    Index("ix_questioned_next", "questionnaire_id", "is_done", "position"),
)

# Every row is about its study's report as it stands: a change of the report deletes the others.
model_answers = table(
    "model_answers",
    Column("study_id", Text, primary_key=True, info=part_of("studies")),
    Column("question_key", Text, primary_key=True),
    Column("report_digest", Text, nullable=False, index=True),
    Column("status", Text, nullable=False),
    Column("words", Text),
    Column("number", Double),
    Column("start_offset", Integer),
    Column("end_offset", Integer),
    Column("seconds", Double, nullable=False),
)
