"""Lesions over time: linking them across the studies of a patient, and measuring their change."""
