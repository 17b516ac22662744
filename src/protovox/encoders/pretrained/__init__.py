"""Pretrained encoders, which stay frozen."""
