"""Transforms of waveforms and spectrograms."""
