"""The fields and indexes of a collection."""

from typing import Any

from pymilvus import DataType

from stores.index.rows import Side

# Milvus counts these in bytes.
_TEXT_FIELDS = {"study_id": 32, "patient_id": 32, "department": 256, "modalities": 1024, "body_parts": 4096, "sex": 4}


def layout(client: Any, side: Side, dimension: int, embedded: bool) -> dict[str, Any]:
    """The arguments of `create_collection`."""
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
    return {"schema": schema, "index_params": indexes, "consistency_level": "Strong"}
