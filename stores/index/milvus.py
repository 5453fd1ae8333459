"""Radkin's calls to Milvus. They keep to what both Milvus Lite and Milvus 2.5 document."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import grpc
from pymilvus import DataType, MilvusClient, MilvusException

from schemas.errors import Outage
from schemas.selection import Selection
from stores.index.expressions import expression
from stores.index.lite import LiteServer
from stores.index.rows import Neighbour, Row, RowKey, Side, Sparse, Vector
from stores.ledger.database import chunks

# pymilvus logs each failed call with its traceback. Outage says it once.
logging.getLogger("pymilvus").setLevel(logging.CRITICAL)
logging.getLogger("pymilvus.milvus_client").setLevel(logging.CRITICAL)

MAX_NEIGHBOURS = 16384
_WRITE_SECONDS = 120
# Milvus counts these in bytes.
_TEXT_FIELDS = {"study_id": 32, "patient_id": 32, "department": 256, "modalities": 1024, "body_parts": 4096, "sex": 4}


class Index:
    """`on_doubt` is called when rows may have been lost: a collection is new, or Milvus Lite stopped uncleanly."""

    def __init__(self, server: str | LiteServer, token: str, on_doubt: Callable[[], None]) -> None:
        self._server, self._token, self._on_doubt = server, token, on_doubt
        self._lock = threading.Lock()
        self._client: Any = None
        self._loaded: set[str] = set()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            with self._lock:
                if self._client is None:
                    uri = self._server if isinstance(self._server, str) else self._server.start(self._on_doubt)
                    self._client = MilvusClient(uri, token=self._token, timeout=3, dedicated=True)
                client = self._client
            yield client
        except (MilvusException, grpc.RpcError) as error:
            # A server that restarts has released its collections, so connect and load afresh.
            with self._lock:
                self._client, self._loaded = None, set()
            cause = error.message if isinstance(error, MilvusException) else error.code().name
            raise Outage(f"Milvus cannot be used: {cause}") from error

    def _load(self, client: Any, version: int, side: Side) -> str | None:
        """The collection's name, once it can be searched. None if there is none."""
        name = f"radkin_{side}_{version}"
        if name not in self._loaded:
            if not client.has_collection(name, timeout=5):
                return None
            client.load_collection(name, timeout=_WRITE_SECONDS)
            self._loaded.add(name)
        return name

    def _create(self, client: Any, version: int, side: Side, dimension: int) -> str:
        embedded = isinstance(self._server, LiteServer)
        schema, indexes = client.create_schema(), client.prepare_index_params()
        schema.add_field("id", DataType.VARCHAR, max_length=64, is_primary=True)
        for field, length in _TEXT_FIELDS.items():
            partitions = field == "department" and not embedded
            schema.add_field(field, DataType.VARCHAR, max_length=length, is_partition_key=partitions)
        for field in ("age", "study_day", "valid_until"):
            schema.add_field(field, DataType.INT64)
        schema.add_field("dense", DataType.FLOAT_VECTOR, dim=dimension)
        # Milvus Lite's HNSW misses rows under a narrow filter, and is no faster there than exact search.
        graph = {"index_type": "HNSW", "params": {"M": 16, "efConstruction": 200}}
        indexes.add_index("dense", metric_type="IP", **({"index_type": "FLAT"} if embedded else graph))
        if side == "reports":
            schema.add_field("sparse", DataType.SPARSE_FLOAT_VECTOR)
            indexes.add_index("sparse", index_type="SPARSE_INVERTED_INDEX", metric_type="IP")
        name = f"radkin_{side}_{version}"
        client.create_collection(
            name, schema=schema, index_params=indexes, consistency_level="Strong", timeout=_WRITE_SECONDS
        )
        self._on_doubt()
        return name

    def upsert(self, version: int, side: Side, rows: Sequence[Row]) -> None:
        if not rows:
            return
        with self._connected() as client:
            name = self._load(client, version, side) or self._create(client, version, side, len(rows[0].dense))
            for chunk in chunks(rows):
                client.upsert(name, [row.fields(side) for row in chunk], timeout=_WRITE_SECONDS)

    def delete(self, version: int, side: Side, keys: Iterable[RowKey]) -> None:
        for chunk in chunks(keys):
            with self._connected() as client:
                if name := self._load(client, version, side):
                    client.delete(name, ids=list(map(str, chunk)), timeout=_WRITE_SECONDS)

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

    def check(self) -> None:
        with self._connected() as client:
            client.list_collections(timeout=5)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        if isinstance(self._server, LiteServer):
            self._server.leave()
