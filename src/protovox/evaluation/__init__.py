"""Similarity, diversity, plausibility, findings and distribution metrics."""
