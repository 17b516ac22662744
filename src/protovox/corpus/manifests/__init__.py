"""Files that list clips."""
