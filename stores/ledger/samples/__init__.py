"""Random samples of cohorts, and what their readers marked."""
