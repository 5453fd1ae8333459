"""Backing a site up, restoring it, and checking its stores against each other."""
