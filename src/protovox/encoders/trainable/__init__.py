"""Encoders that Protovox trains from scratch or fine-tunes."""
