"""The phoneme study of Roger et al. (2022)."""
