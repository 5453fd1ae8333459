"""For statements that run for every study or search. Building one costs more than running it, so each is built once."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import BindParameter, Connection, Executable, Row, bindparam

from stores.ledger.database import chunks

AnyRow = Row[*tuple[Any, ...]]

LISTED: BindParameter[Any] = bindparam("listed", expanding=True)
"""Stands for a list of values, in `column.in_(LISTED)`."""


def rows_for(db: Connection, query: Executable, listed: Iterable[object], **others: object) -> Iterator[AnyRow]:
    """The rows of a query that holds LISTED, asked in pieces. An empty list asks nothing."""
    for chunk in chunks(listed):
        yield from db.execute(query, {"listed": chunk, **others}).all()


def run_for(db: Connection, statement: Executable, listed: Iterable[object], **others: object) -> None:
    for chunk in chunks(listed):
        db.execute(statement, {"listed": chunk, **others})
