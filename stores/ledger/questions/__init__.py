"""Questionnaires, and a language model's answers."""
