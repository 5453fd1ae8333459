"""Alembic's entry point. `Ledger.migrate` hands it a transaction that holds the writer's lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
