"""Accounts, tokens and browser sessions."""
