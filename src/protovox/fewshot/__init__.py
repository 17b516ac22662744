"""Learning classes from a few examples."""
