"""From a ridge score to an answer: probabilities of classes, or a value with its prediction interval."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax, stdtr, stdtrit

from protovox.clinical.ridge import Ridge
from protovox.clinical.targets import Scale
from protovox.stats.scores import Floats

COVERAGE = 0.9
_LEAST_SEPARATION = 0.2  # in deviations, so that a useless score keeps its order and says little


@dataclass(frozen=True)
class Calibration:
    """Calibrated on the training speakers while they were held out. Shapes: (..., targets)."""

    offset: Floats  # added to a score: the mean value, or minus the point between a class and the rest
    gap: Floats  # between a class's mean score and the rest's
    variance: Floats  # of the errors, or of the scores within classes
    speakers: int

    @classmethod
    def fit(cls, scale: Scale, ridge: Ridge, targets: Floats) -> "Calibration":
        if scale.is_graded:
            variance = np.square(ridge.errors).mean(axis=0) + 1e-12
            return cls(targets.mean(axis=0), np.ones_like(variance), variance, len(targets))
        inside, outside = (
            (ridge.scores * t).sum(axis=0) / t.sum(axis=0).clip(1) for t in (targets, 1 - targets)
        )
        residuals = ridge.scores - np.where(targets, inside, outside)
        variance = np.square(residuals).sum(axis=0) / max(1, len(targets) - 2) + 1e-12
        gap = np.maximum(inside - outside, _LEAST_SEPARATION * np.sqrt(variance))
        return cls(-(inside + outside) / 2, gap, variance, len(targets))

    def margins(self, scores: Floats, graded: bool) -> Floats:
        """What speakers of different folds are ranked by: a score, for classes in deviations from the border.

        Leaving a speaker out moves the mean rating and the gap against them, so ranking by expected values or
        probabilities would put useless features below chance.
        """
        return scores if graded else (scores + self.offset) / np.sqrt(self.variance)

    def logits(self, scores: Floats, noise: Floats | float = 0.0) -> Floats:
        """With all classes equally likely beforehand. `noise` is further variance, as from few clips."""
        return (scores + self.offset) * self.gap / (self.variance + noise) * (1 - 1 / scores.shape[-1])

    def probabilities(self, scores: Floats, noise: Floats | float = 0.0) -> Floats:
        """Never surer than so many speakers allow (Laplace's rule)."""
        chances = softmax(self.logits(scores, noise), axis=-1)
        return (self.speakers * chances + 1) / (self.speakers + chances.shape[-1])

    def interval(self, scores: Floats, noise: Floats | float = 0.0) -> Floats:
        """The expected value, and the ends of its prediction interval. Shapes: (rows, 1) -> (rows, 3)."""
        margin = stdtrit(self.speakers - 1, (1 + COVERAGE) / 2) * np.sqrt(self.variance + noise)
        return scores + self.offset + margin * np.array([0, -1, 1])

    def grade_probabilities(self, scores: Floats, grades: int, noise: Floats | float = 0.0) -> Floats:
        """The share of the predictive distribution that lies nearest to each of the grades 1, 2 and so on."""
        cuts = np.r_[-np.inf, np.arange(1, grades) + 0.5, np.inf]
        return np.diff(
            stdtr(self.speakers - 1, (cuts - scores - self.offset) / np.sqrt(self.variance + noise))
        )

    def first(self) -> "Calibration":
        """That of the true targets, without their permutations."""
        return Calibration(self.offset[0], self.gap[0], self.variance[0], self.speakers)
