"""Audio to vectors, and the cache of vectors."""
