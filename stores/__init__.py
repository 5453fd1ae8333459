"""The ledger, the vector index and the object store."""
