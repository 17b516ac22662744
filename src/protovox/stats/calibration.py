"""Logits to probabilities that mean what they say."""

import numpy as np
from scipy.special import log_softmax

from protovox.stats.scores import Codes, Floats


def fit_temperature(logits: Floats, labels: Codes) -> float:
    """The divisor of held-out logits that gives their labels the greatest likelihood.

    Targets are smoothed by one clip (Platt 1999), so that faultless logits do not become certainties.
    """
    clips, classes = logits.shape
    targets = np.full(logits.shape, 1 / (clips + 2) / max(1, classes - 1))
    targets[np.arange(clips), labels] = (clips + 1) / (clips + 2)
    low, high = np.log(logits.std(axis=1).mean() + 1e-12) + np.array([-7.0, 7.0])
    for _ in range(30):  # the loss is convex in the inverse temperature, so its slope changes sign once
        middle = (low + high) / 2
        slope = ((probabilities(logits, np.exp(middle)) - targets) * logits).sum()
        low, high = (middle, high) if slope > 0 else (low, middle)
    return float(np.exp(middle))


def probabilities(logits: Floats, temperature: float) -> Floats:
    """Softmax over the last axis."""
    return np.exp(log_softmax(logits.astype(float) / temperature, axis=-1))
