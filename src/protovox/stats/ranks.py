"""Rank statistics. Each takes many score vectors at once, as a permutation test needs them."""

import numpy as np

from protovox.stats.intervals import Estimate, Sampled, influence
from protovox.stats.scores import Codes, Floats, divide


def centred_ranks(values: Floats) -> Floats:
    """Mid-ranks along the first axis, less their mean."""
    order = np.argsort(values, axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    places = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    rises = np.diff(ordered, axis=0) > 0
    edge = np.ones_like(ordered[:1], dtype=bool)
    first = np.maximum.accumulate(np.where(np.concatenate([edge, rises]), places, 0), axis=0)
    ends = np.where(np.concatenate([rises, edge]), places, len(values))
    last = np.minimum.accumulate(ends[::-1], axis=0)[::-1]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (first + last - (len(values) - 1)) / 2, axis=0)
    return ranks


def spearman(first: Floats, second: Floats) -> Floats:
    """Pearson's correlation of the mid-ranks along the first axis, from -1 to 1; NaN for a constant."""
    a, b = centred_ranks(first), centred_ranks(second)
    return divide((a * b).sum(axis=0), np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)))


def auc(scores: Floats, members: Floats) -> Floats:
    """The chance that a member of a class outscores a non-member, averaged over classes; 0.5 is chance.

    Shapes: (rows, ..., classes), the same one-hot -> (...).
    """
    inside = members.sum(axis=0)
    pairs = inside * (len(members) - inside)
    each = 0.5 + divide((centred_ranks(scores) * members).sum(axis=0), pairs)
    return divide(np.nansum(each, axis=-1), (pairs > 0).sum(axis=-1))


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
