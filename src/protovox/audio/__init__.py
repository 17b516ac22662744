"""Decoding, spectra and signal measures."""
