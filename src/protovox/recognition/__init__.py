"""Few-shot recognition: `fit`, `predict`, `verify` and `benchmark`."""
