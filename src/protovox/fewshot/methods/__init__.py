"""The five few-shot methods, behind one interface."""
