"""`fit` and `predict` for labels that belong to the speaker."""
