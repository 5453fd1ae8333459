"""Radkin's calls to Milvus. They keep to what both Milvus Lite and Milvus 2.5 document."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import grpc
from pymilvus import MilvusClient, MilvusException

from schemas.errors import Outage
from schemas.selection import Selection
from stores.index.expressions import expression
from stores.index.generations import Generations
from stores.index.layout import layout
from stores.index.lite import LiteServer
from stores.index.rows import SIDES, Neighbour, Row, RowKey, Side, Sparse, Vector
from stores.ledger.database import chunks

# pymilvus logs each failed call with its traceback. Outage says it once.
logging.getLogger("pymilvus").setLevel(logging.CRITICAL)
logging.getLogger("pymilvus.milvus_client").setLevel(logging.CRITICAL)

MAX_NEIGHBOURS = 16384
_WRITE_SECONDS = 120
_GRACE_SECONDS = 1
"""For a search that has just read the name of a collection that is about to go."""


def _stem(version: int, side: Side) -> str:
    return f"radkin_{side}_{version}"


class Index:
    """`on_doubt` is called when rows may have been lost: a collection is new, or Milvus Lite stopped uncleanly."""

    def __init__(self, server: str | LiteServer, token: str, on_doubt: Callable[[], None]) -> None:
        self._server, self._token, self._on_doubt = server, token, on_doubt
        self._lock = threading.Lock()
        self._client: Any = None
        self._loaded: set[str] = set()
        self._generations = Generations(server.folder) if isinstance(server, LiteServer) else None

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            with self._lock:
                if self._client is None:
                    uri = self._server if isinstance(self._server, str) else self._server.start(self._on_doubt)
                    # Lite hangs up on a client that pings as often as pymilvus does.
                    quiet = {"grpc.keepalive_time_ms": 2**31 - 1} if self._generations else {}
                    self._client = MilvusClient(uri, token=self._token, timeout=3, dedicated=True, grpc_options=quiet)
                client = self._client
            yield client
        except (MilvusException, grpc.RpcError) as error:
            # A server that restarts has released its collections, so connect and load afresh.
            with self._lock:
                self._client, self._loaded = None, set()
            cause = error.message if isinstance(error, MilvusException) else error.code().name
            raise Outage(f"Milvus cannot be used: {cause}") from error

    def _name(self, version: int, side: Side) -> str:
        return self._generations.current(_stem(version, side)) if self._generations else _stem(version, side)

    def _writing(self, version: int, side: Side, alone: bool = False) -> AbstractContextManager[None]:
        return self._generations.writing(_stem(version, side), alone) if self._generations else nullcontext()

    def _load(self, client: Any, version: int, side: Side) -> str | None:
        """The collection's name, once it can be searched. None if there is none."""
        name = self._name(version, side)
        if name not in self._loaded:
            if not client.has_collection(name, timeout=_WRITE_SECONDS):
                return None
            client.load_collection(name, timeout=_WRITE_SECONDS)
            self._loaded.add(name)
        return name

    def _create(self, client: Any, name: str, side: Side, dimension: int) -> None:
        client.create_collection(
            name, **layout(client, side, dimension, bool(self._generations)), timeout=_WRITE_SECONDS
        )

    def upsert(self, version: int, side: Side, rows: Sequence[Row]) -> None:
        if not rows:
            return
        with self._writing(version, side), self._connected() as client:
            if (name := self._load(client, version, side)) is None:
                self._create(client, name := self._name(version, side), side, len(rows[0].dense))
                self._on_doubt()
            for chunk in chunks(rows):
                client.upsert(name, [row.fields(side) for row in chunk], timeout=_WRITE_SECONDS)

    def delete(self, version: int, side: Side, keys: Iterable[RowKey]) -> None:
        for chunk in chunks(keys):
            with self._writing(version, side), self._connected() as client:
                if name := self._load(client, version, side):
                    client.delete(name, ids=list(map(str, chunk)), timeout=_WRITE_SECONDS)

    def drop(self, version: int) -> None:
        for side in SIDES:
            with self._writing(version, side, alone=True), self._connected() as client:
                self._drop_all(client, _stem(version, side), but=None)

    def _drop_all(self, client: Any, stem: str, but: str | None) -> None:
        for name in client.list_collections(timeout=_WRITE_SECONDS):
            if f"{name}_".startswith(f"{stem}_") and name != but:
                client.drop_collection(name, timeout=_WRITE_SECONDS)
                self._loaded.discard(name)

    def scrub(self, version: int) -> None:
        """Take the rows that have been deleted off the disk. Searches go on; with Milvus Lite, writers wait."""
        for side in SIDES:
            with self._writing(version, side, alone=True), self._connected() as client:
                if (name := self._load(client, version, side)) is None:
                    continue
                if self._generations is None:
                    # Milvus removes the segments that this replaces at its next garbage collection.
                    client.flush(name, timeout=_WRITE_SECONDS)
                    client.compact(name, timeout=_WRITE_SECONDS)
                    continue
                stem = _stem(version, side)
                self._generations.advance(stem, copy := self._copy(client, version, side, name))
                time.sleep(_GRACE_SECONDS)
                self._drop_all(client, stem, but=copy)

    def _copy(self, client: Any, version: int, side: Side, name: str) -> str:
        fields = {field["name"]: field for field in client.describe_collection(name, timeout=_WRITE_SECONDS)["fields"]}
        copy, dimension = f"{_stem(version, side)}_{secrets.token_hex(4)}", int(fields["dense"]["params"]["dim"])
        self._create(client, copy, side, dimension)
        # Lite serves one call at a time, so small ones let searches through.
        for chunk in chunks((key for keys in self.keys(version, side) for key in keys), 200):
            rows = client.get(name, ids=list(map(str, chunk)), output_fields=list(fields), timeout=_WRITE_SECONDS)
            client.upsert(copy, [dict(row) for row in rows], timeout=_WRITE_SECONDS)
        client.load_collection(copy, timeout=_WRITE_SECONDS)
        if side == "reports":
            # The first sparse search builds what later ones use.
            client.search(copy, [{0: 1.0}], anns_field="sparse", limit=1, timeout=_WRITE_SECONDS)
        return copy

    def nearest(
        self,
        version: int,
        side: Side,
        queries: Sequence[Vector] | Sequence[Sparse],
        selection: Selection,
        limit: int,
        seconds: float,
    ) -> list[list[Neighbour]]:
        """For each query, dense or sparse, the selected rows with the greatest inner product."""
        with self._connected() as client:
            name = self._load(client, version, side)
            if name is None or selection.is_empty or not queries:
                return [[] for _ in queries]
            sparse, limit = isinstance(queries[0], dict), min(limit, MAX_NEIGHBOURS)
            found = client.search(
                name,
                list(queries),
                anns_field="sparse" if sparse else "dense",
                filter=expression(selection),
                limit=limit,
                output_fields=["patient_id"],
                search_params={"metric_type": "IP", "params": {} if sparse else {"ef": max(2 * limit, 200)}},
                timeout=seconds,
            )
        return [
            [Neighbour(RowKey.parse(hit["id"]), hit["entity"]["patient_id"], hit["distance"]) for hit in hits]
            for hits in found
        ]

    def keys(self, version: int, side: Side) -> Iterator[list[RowKey]]:
        """Every row's key, in batches."""
        with self._connected() as client:
            if name := self._load(client, version, side):
                pages = client.query_iterator(name, batch_size=5000, output_fields=["id"], timeout=_WRITE_SECONDS)
                while page := pages.next():
                    yield [RowKey.parse(row["id"]) for row in page]
                pages.close()

    def present(self, version: int, side: Side, keys: Sequence[RowKey]) -> set[RowKey]:
        with self._connected() as client:
            name = self._load(client, version, side)
            if name is None or not keys:
                return set()
            rows = client.get(name, ids=list(map(str, keys)), output_fields=["id"], timeout=_WRITE_SECONDS)
        return {RowKey.parse(row["id"]) for row in rows}

    def is_empty(self) -> bool:
        with self._connected() as client:
            return not any(name.startswith("radkin_") for name in client.list_collections(timeout=_WRITE_SECONDS))

    def check(self) -> None:
        with self._connected() as client:
            client.list_collections(timeout=5)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        if isinstance(self._server, LiteServer):
            self._server.leave()
