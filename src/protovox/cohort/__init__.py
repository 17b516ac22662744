"""Labels that belong to the speaker, such as a diagnosis or a severity: everything counts in speakers."""
