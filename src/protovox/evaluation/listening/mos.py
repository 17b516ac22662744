"""Mean scores and their differences, with intervals over both listeners and sentences.

One listener's ratings are alike, and so are one sentence's. So the variance is the sum of two jackknives: one
leaves out a listener at a time, and the other a sentence. Both hold the noise of single ratings, which makes
the sum a little large. Taking that noise off once gives intervals that are too narrow for small tests.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from protovox.stats.intervals import Estimate, Sampled, holm, jackknife
from protovox.stats.scores import divide

_LEVEL = 0.05  # the chance of any false difference among equal systems
_ROUNDING = 12**-0.5  # the standard deviation that a scale of whole points adds to a rating
_NO_INTERVAL = "An interval needs at least two listeners and two sentences."


@dataclass(frozen=True)
class Difference:
    """The first system's score less the second's, paired by listener and by sentence."""

    first: str
    second: str
    difference: Estimate  # its interval is for this pair alone
    p_value: float | None  # adjusted for all the pairs, by Holm's method
    significant: bool


def mean_score(responses: pd.DataFrame, has_scale: bool) -> Sampled:
    """Average the `score` of one system's responses, which also have a `listener` and a `sentence`."""
    scores, samples = responses["score"].to_numpy(dtype=float), {}
    for name in ("listener", "sentence"):
        codes, names = pd.factorize(responses[name].to_numpy(dtype=object))
        parts = np.column_stack([np.bincount(codes, scores), np.bincount(codes)]).astype(float)
        means = jackknife(names, parts, lambda sums: divide(sums[..., 0], sums[..., 1]), name)
        samples[name] = means.samples[name]
    # Answers that all happen to agree do not make the mean certain.
    return Sampled(
        means.value, samples, _ROUNDING / np.sqrt(len(responses)) if has_scale else 1 / len(responses)
    )


def score_estimate(mean: Sampled, answers: int, has_scale: bool) -> Estimate:
    """Give a MOS an interval within 1 to 5, or an accuracy one within 0 to 1."""
    found = mean.estimate() if has_scale else mean.share(answers)
    if found.low is None or found.high is None:
        return replace(found, reason=_NO_INTERVAL)
    return replace(found, low=max(found.low, 1.0), high=min(found.high, 5.0)) if has_scale else found


def differences(means: Mapping[str, Sampled], has_scale: bool) -> list[Difference]:
    """Compare every pair of systems. A system without an interval is not called different from any."""
    gaps = {(first, second): means[first] - means[second] for first, second in combinations(means, 2)}
    tested = [
        gap if all(np.isfinite(means[name].error) for name in pair) else None for pair, gap in gaps.items()
    ]
    return [
        Difference(*pair, gap.estimate(limit=4 if has_scale else 1), p_value, p_value < _LEVEL)
        if np.isfinite(p_value)
        else Difference(*pair, Estimate(gap.value, reason=_NO_INTERVAL), None, False)
        for (pair, gap), p_value in zip(gaps.items(), holm(tested), strict=True)
    ]
