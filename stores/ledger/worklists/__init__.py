"""Recommended follow-ups and doubts about reports, and what readers have decided about them."""
