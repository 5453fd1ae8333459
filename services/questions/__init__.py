"""Questions that a language model answers for each report of a cohort."""
