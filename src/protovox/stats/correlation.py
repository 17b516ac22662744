"""Rank correlation."""

import numpy as np

from protovox.stats.estimate import Estimate
from protovox.stats.jackknife import Sampled, influence
from protovox.stats.ranks import spearman
from protovox.stats.scores import Codes, Floats


def spearman_estimate(groups: Codes, first: Floats, second: Floats, widening: float = 1) -> Estimate:
    """With an interval on Fisher's scale, by leaving out each group; never narrower than for lone clips."""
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
