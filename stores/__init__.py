"""The ledger, the vault, the vector index, the object store and the metrics."""
