"""Atomic writes and format versions."""
