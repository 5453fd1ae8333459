"""Reads reports and queries, in Chinese and English, into findings and terms."""

from encoders.language.keys import cohort_keys
from encoders.language.reader import Language, load_language

__all__ = ["Language", "cohort_keys", "load_language"]
