"""Counts and trends. Every group is a cohort, which `groups.narrowed` gives the filters of."""
