"""Keyword spotting from spoken examples: `protovox.search`, its method and its outputs."""
