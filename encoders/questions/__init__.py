"""Putting a question about one de-identified report to a language model."""
