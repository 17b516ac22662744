"""Blind listening tests: make one from a report, and score the listeners' answers."""
