"""Signing in: tokens, browser sessions, OpenID Connect, and the gate that every request passes."""
