"""Augmentations of waveforms and spectrograms."""
