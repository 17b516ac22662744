"""The scores of a candidate set, each beside its real-speech baseline."""
