"""Rank statistics. Each takes many columns of scores at once, as a permutation test needs them."""

import numpy as np
import pandas as pd

from protovox.stats.intervals import Estimate, Sampled, influence
from protovox.stats.scores import Codes, Floats, divide


def centred_ranks(values: Floats) -> Floats:
    """Return the mid-ranks along the first axis, less their mean."""
    ranks = pd.DataFrame(values.reshape(len(values), -1)).rank()  # scipy.stats takes 0.4 s to import
    return ranks.to_numpy().reshape(values.shape) - (len(values) + 1) / 2


def spearman(first: Floats, second: Floats) -> Floats:
    """Compute Spearman's correlation along the first axis, from -1 to 1. It is NaN for a constant."""
    a, b = centred_ranks(first), centred_ranks(second)
    return divide((a * b).sum(axis=0), np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)))


def auc(scores: Floats, members: Floats) -> Floats:
    """Compute the area under the ROC curve of each class against the rest, averaged. Chance is 0.5.

    Shapes: (rows, ..., classes), the same one-hot -> (...).
    """
    inside = members.sum(axis=0)
    pairs = inside * (len(members) - inside)
    each = 0.5 + divide((centred_ranks(scores) * members).sum(axis=0), pairs)
    return divide(np.nansum(each, axis=-1), (pairs > 0).sum(axis=-1))


def spearman_estimate(groups: Codes, first: Floats, second: Floats, widening: float = 1) -> Estimate:
    """Estimate it with a jackknife interval on Fisher's scale, never narrower than for independent clips."""
    if len(first) < 5 or np.isnan(value := float(spearman(first, second))):
        return Estimate(None, reason="A correlation needs five rated clips whose ratings differ.")
    units = np.unique(groups)
    values = [value, *(float(spearman(first[groups != unit], second[groups != unit])) for unit in units)]
    z = np.arctanh(np.clip(values, -1 + 1e-12, 1 - 1e-12))
    found = (
        Sampled(z[0], {"groups": influence(units, z[1:])})
        .scaled("groups", widening)
        .at_least(widening * (len(first) - 3) ** -0.5)
        .estimate()
    )
    low, high = (None if end is None else float(np.tanh(end)) for end in (found.low, found.high))
    return Estimate(value, low, high, found.reason)
