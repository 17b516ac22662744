"""From an embedding to an answer: a linear score, calibrated to probabilities or a prediction interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax, stdtr, stdtrit

from protovox.clinical.ridge import Ridge
from protovox.clinical.targets import Scale, Speakers
from protovox.stats.scores import Codes, Floats, mean_by

_COVERAGE = 0.9  # of a prediction interval
_LEAST_SEPARATION = 0.2  # in standard deviations, so that a useless score keeps its order and says little


@dataclass(frozen=True)
class Calibration:
    """What ridge scores mean, learnt from the held-out training speakers. Shapes: (..., targets)."""

    offset: Floats  # added to a score: the mean value, or minus the point between a class and the rest
    gap: Floats  # between a class's mean score and the rest's
    variance: Floats  # of the errors, or of the scores within classes
    speakers: int

    @classmethod
    def fit(cls, scale: Scale, ridge: Ridge, targets: Floats) -> "Calibration":
        """Calibrate each version of the targets, whose shape is (speakers, versions, targets)."""
        if scale.is_graded:
            variance = np.square(ridge.errors).mean(axis=0) + 1e-12
            return cls(targets.mean(axis=0), np.ones_like(variance), variance, len(targets))
        inside, outside = ((ridge.scores * t).sum(0) / t.sum(0).clip(1) for t in (targets, 1 - targets))
        residuals = ridge.scores - np.where(targets, inside, outside)
        variance = np.square(residuals).sum(axis=0) / max(1, len(targets) - 2) + 1e-12
        gap = np.maximum(inside - outside, _LEAST_SEPARATION * np.sqrt(variance))
        return cls(-(inside + outside) / 2, gap, variance, len(targets))

    def unpermuted(self) -> "Calibration":
        """Return the calibration of the true targets, which are the first version."""
        return Calibration(self.offset[0], self.gap[0], self.variance[0], self.speakers)

    def margins(self, scores: Floats, graded: bool) -> Floats:
        """Make scores comparable across folds: for classes, as standard deviations from the boundary.

        Leaving a speaker out moves the mean rating and the gap against them, so ranking by expected values or
        probabilities would put useless features below chance.
        """
        return scores if graded else (scores + self.offset) / np.sqrt(self.variance)


@dataclass(frozen=True)
class Predictor:
    """A linear model of speakers' labels, with its calibration."""

    scale: Scale
    centre: Floats  # (layers, width)
    weights: Floats  # (layers, width, targets)
    calibration: Calibration
    clip_variance: Floats | float = 0.0  # of the scores of one speaker's clips
    usual_clips: float = 1.0  # the harmonic mean of the training speakers' numbers of clips

    @classmethod
    def fit(cls, scale: Scale, speakers: Speakers, embeddings: Floats, who: Codes) -> "Predictor":
        """Fit on all speakers. `embeddings` are those of their clips, and `who` is each clip's speaker."""
        ridge = Ridge.fit(speakers, speakers.targets[:, None])
        calibration = Calibration.fit(scale, ridge, speakers.targets[:, None]).unpermuted()
        scores = np.tensordot(embeddings, weights := ridge.weights(), 2)
        within = np.square(scores - mean_by(who, scores)[who]).sum(axis=0) / max(1, len(who) - len(speakers))
        return cls(scale, ridge.centre, weights, calibration, within, float(1 / np.mean(1 / speakers.clips)))

    def score(self, embeddings: Floats) -> Floats:
        """Score clips, or speakers: a speaker's score is the mean of their clips'. Shape: (rows, targets)."""
        return np.tensordot(embeddings - self.centre, self.weights, 2)

    def answer(self, scores: Floats, clips: Codes) -> pd.DataFrame:
        """Tabulate `predicted`, `p_CLASS`, the margins and, for graded labels, `score`, `low` and `high`.

        Each score is the mean of `clips` clips. Fewer clips than in training give a less certain answer.
        """
        calibration, names = self.calibration, np.array(self.scale.classes, dtype=object)
        noise = (1 / clips - 1 / self.usual_clips).clip(0)[:, None] * self.clip_variance
        shifted, variance = scores + calibration.offset, calibration.variance + noise
        titles = ["margin"] if self.scale.is_graded else [f"margin_{name}" for name in names]
        margins = dict(zip(titles, calibration.margins(scores, self.scale.is_graded).T, strict=True))
        graded, count = {}, calibration.speakers
        if self.scale.is_graded:  # the predictive distribution is Student's t
            interval = shifted + stdtrit(count - 1, (1 + _COVERAGE) / 2) * np.sqrt(variance) * [0, -1, 1]
            interval = interval.clip(1, len(names)) if len(names) else interval
            graded = dict(zip(("score", "low", "high"), interval.T, strict=True))
            if self.scale.kind == "numeric":
                return pd.DataFrame({"predicted": graded["score"], **graded, **margins})
            cuts = np.r_[-np.inf, np.arange(1, len(names)) + 0.5, np.inf]  # halfway between the grades
            chances = np.diff(stdtr(count - 1, (cuts - shifted) / np.sqrt(variance)))
            predicted = names[graded["score"].round().astype(int) - 1]
        else:  # Gaussian classes with equal priors, and never surer than Laplace's rule allows
            chances = softmax(shifted * calibration.gap / variance * (1 - 1 / len(names)), axis=-1)
            chances = (count * chances + 1) / (count + len(names))
            predicted = names[chances.argmax(axis=1)]
        columns = {f"p_{name}": column for name, column in zip(names, chances.T, strict=True)}
        return pd.DataFrame({"predicted": predicted, **graded, **columns, **margins})
