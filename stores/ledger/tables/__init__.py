"""The ledger's tables. Times are seconds since 1970; `sealed` columns are encrypted, and `*_key` ones keyed hashes."""
