"""Rank correlation."""

import numpy as np

from protovox.stats.estimate import Estimate
from protovox.stats.jackknife import Sampled, influence
from protovox.stats.scores import Codes, Floats


def spearman(first: Floats, second: Floats) -> float:
    """Pearson's correlation of the mid-ranks; NaN if either is constant."""
    a, b = _centred_ranks(first), _centred_ranks(second)
    spread = np.sqrt((a @ a) * (b @ b))
    return float(a @ b / spread) if spread > 0 else np.nan


def spearman_estimate(groups: Codes, first: Floats, second: Floats) -> Estimate:
    """With an interval on Fisher's scale, by leaving out each group; never narrower than for lone clips."""
    if len(first) < 5 or np.isnan(value := spearman(first, second)):
        return Estimate(None, reason="A correlation needs five rated clips whose ratings differ.")
    units = np.unique(groups)
    values = [value, *(spearman(first[groups != unit], second[groups != unit]) for unit in units)]
    z = np.arctanh(np.clip(values, -1 + 1e-12, 1 - 1e-12))
    found = Sampled(z[0], {"groups": influence(units, z[1:])}).at_least((len(first) - 3) ** -0.5).estimate()
    low, high = (None if end is None else float(np.tanh(end)) for end in (found.low, found.high))
    return Estimate(value, low, high, found.reason)


def _centred_ranks(values: Floats) -> Floats:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[which] - (len(values) + 1) / 2
