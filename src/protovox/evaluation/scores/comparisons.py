"""Which of two sets is better, where the data can say."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from protovox.evaluation.results import Comparison
from protovox.stats.intervals import Sampled


@dataclass(frozen=True)
class Contender:
    """One set's score on one measure. Only scores on the same `footing` are compared."""

    name: str
    measure: Literal["f1", "gain"]
    score: Sampled
    footing: object


def compare(contenders: Sequence[Contender]) -> list[Comparison]:
    """Compare each pair of sets. Bonferroni's correction makes a measure's intervals hold together."""
    pairs = [
        (a, b) for a, b in combinations(contenders, 2) if (a.measure, a.footing) == (b.measure, b.footing)
    ]
    comparisons = []
    for first, second in pairs:
        difference = (first.score - second.score).estimate(
            level=1 - 0.05 / sum(a.measure == first.measure for a, _ in pairs), limit=1
        )
        verdict: Literal["better", "worse", "too close to call"] = "too close to call"
        if difference.low is not None and difference.high is not None:
            verdict = "better" if difference.low > 0 else "worse" if difference.high < 0 else verdict
        comparisons.append(Comparison(first.name, second.name, first.measure, difference, verdict))
    return comparisons
