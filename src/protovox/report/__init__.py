"""Results to HTML, JSON, CSV and the terminal."""
