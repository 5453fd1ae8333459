"""The worklists: follow-up that reports recommend, and doubts about reports."""
