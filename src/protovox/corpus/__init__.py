"""Clips, manifests and known layouts."""
