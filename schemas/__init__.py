"""Typed records, API models, settings and errors. No I/O."""
