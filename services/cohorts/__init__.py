"""Cohorts: what their phrases ask, why a study is in one, and how often that is right."""
