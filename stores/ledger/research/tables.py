"""What readers keep: collections, saved searches, and the searches that their browsers have open."""

from sqlalchemy import Column, Double, LargeBinary, Text

from stores.ledger.tables import OF_ACCOUNT, part_of, table

collections = table(
    "collections",
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, index=True, info=OF_ACCOUNT),
    Column("department", Text, index=True),
    Column("changed_at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

collected = table(
    "collected",
    Column("collection_id", Text, primary_key=True, info=part_of("collections")),
    Column("study_id", Text, primary_key=True, index=True, info=part_of("studies")),
    Column("added_by", Text, nullable=False, info=OF_ACCOUNT),
    Column("added_at", Double, nullable=False),
    Column("position", Double, nullable=False),
    # The note.
    Column("sealed", LargeBinary),
)

collected_tags = table(
    "collected_tags",
    Column("collection_id", Text, primary_key=True, info=part_of("collections")),
    Column("study_id", Text, primary_key=True, index=True, info=part_of("studies")),
    Column("sealed", LargeBinary, nullable=False),
)

note_authors = table(
    "note_authors",
    Column("collection_id", Text, primary_key=True, info=part_of("collections")),
    Column("study_id", Text, primary_key=True, index=True, info=part_of("studies")),
    Column("author", Text, primary_key=True, info=OF_ACCOUNT),
    Column("written_at", Double, nullable=False),
)

saved_searches = table(
    "saved_searches",
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, index=True, info=OF_ACCOUNT),
    Column("study_id", Text, info=part_of("studies")),
    Column("looked_at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    # Studies that were de-identified from then on have not been checked.
    Column("watched_from", Double),
)

saved_seen = table(
    "saved_seen",
    Column("search_id", Text, primary_key=True, info=part_of("saved_searches")),
    Column("study_id", Text, primary_key=True, index=True, info=part_of("studies")),
)

drafts = table(
    "drafts",
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, info=OF_ACCOUNT),
    Column("expires_at", Double, nullable=False, index=True),
    Column("sealed", LargeBinary, nullable=False),
)
