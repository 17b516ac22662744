"""Logits to probabilities that mean what they say."""

from bisect import bisect_left

import numpy as np
from scipy.special import log_softmax

from protovox.stats.scores import Codes, Floats

_LOG_RANGE, _STEPS = 7.0, 2**29  # the search spans e^7 either side of the logits' spread, in so many steps


def fit_temperature(logits: Floats, labels: Codes) -> float:
    """Find the divisor of held-out logits that gives their labels the greatest likelihood.

    Targets are smoothed by one clip (Platt 1999), so that faultless logits do not become certainties.
    """
    clips, classes = logits.shape
    targets = np.full(logits.shape, 1 / (clips + 2) / max(1, classes - 1))
    targets[np.arange(clips), labels] = (clips + 1) / (clips + 2)
    spread = logits.std(axis=1).mean() + 1e-12

    def temperature(step: int) -> float:
        return float(spread * np.exp(_LOG_RANGE * step / _STEPS))

    def too_flat(step: int) -> bool:  # the loss is convex in 1 / temperature, so this changes only once
        return bool(((probabilities(logits, temperature(step)) - targets) * logits).sum() <= 0)

    # Not scipy.optimize, whose import would add 0.1 s to every command.
    return temperature(bisect_left(range(-_STEPS, _STEPS), True, key=too_flat) - _STEPS)


def probabilities(logits: Floats, temperature: float) -> Floats:
    """Apply the temperature, and then softmax over the last axis."""
    return np.exp(log_softmax(logits.astype(float) / temperature, axis=-1))
