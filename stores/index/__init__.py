"""The vector index: Milvus through pymilvus, and Milvus Lite as its embedded server."""
