"""Feeds, format readers, de-identification, pairing and pixel rendering."""
