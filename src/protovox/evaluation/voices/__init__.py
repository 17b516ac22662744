"""Speaker similarity: whether clips have the voices that they name."""
