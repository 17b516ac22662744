"""One file for each finding: the evidence for it in a candidate set."""
