"""An evaluation as a page, as terminal text and as files."""
