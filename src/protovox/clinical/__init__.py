"""Labels that belong to speakers, such as a diagnosis or a severity score."""
