"""The few-shot methods, one in each file, behind one interface."""
