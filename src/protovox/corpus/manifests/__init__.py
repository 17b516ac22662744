"""Reads the files that list clips."""
