"""The public functions and their displayable results."""
