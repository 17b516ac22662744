"""Commands that prepare a corpus: `inspect`, `split` and `embed`."""
