"""Audio to embeddings, and the cache of embeddings."""
