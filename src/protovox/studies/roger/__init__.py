"""The study of Roger et al. (2022) on few-shot phone recognition."""
