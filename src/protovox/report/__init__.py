"""Results as HTML, JSON, CSV and terminal text."""
