"""The fitted model: a linear score and its reading."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.clinical.calibration import Calibration
from protovox.clinical.ridge import Ridge
from protovox.clinical.speakers import Speakers
from protovox.clinical.targets import Scale
from protovox.stats.scores import Codes, Floats, mean_by


@dataclass(frozen=True)
class Predictor:
    scale: Scale
    centre: Floats  # (layers, width)
    weights: Floats  # (layers, width, targets)
    reading: Calibration
    clip_variance: Floats | float = 0.0  # of one speaker's clips' scores
    usual_clips: float = 1.0  # a speaker: the harmonic mean in training

    @classmethod
    def fit(cls, scale: Scale, people: Speakers, blocks: Floats, who: Codes) -> "Predictor":
        """`blocks` are the clips behind `people`, and `who` their speakers."""
        ridge = Ridge.fit(people, people.targets[:, None])
        reading, weights = Calibration.fit(scale, ridge, people.targets[:, None]).first(), ridge.weights()
        scores = np.tensordot(blocks, weights, 2)
        within = np.square(scores - mean_by(who, scores)[who]).sum(axis=0) / max(1, len(who) - len(people))
        return cls(scale, ridge.centre, weights, reading, within, float(1 / np.mean(1 / people.clips)))

    def score(self, blocks: Floats) -> Floats:
        """It is linear, so a speaker's score is the mean of their clips'. Shape: (clips, targets)."""
        return np.tensordot(blocks - self.centre, self.weights, 2)

    def answer(self, scores: Floats, clips: Codes) -> pd.DataFrame:
        """`predicted`; for graded labels `score`, `low` and `high`; `p_CLASS` for each class; and margins.

        The scores are means of so many clips; fewer than in training give less certain answers.
        """
        noise = (1 / clips - 1 / self.usual_clips).clip(0)[:, None] * self.clip_variance
        names, graded = np.array(self.scale.classes, dtype=object), {}
        titles = ["margin"] if self.scale.is_graded else [f"margin_{name}" for name in names]
        margins = dict(zip(titles, self.reading.margins(scores, self.scale.is_graded).T, strict=True))
        if self.scale.is_graded:
            interval = self.reading.interval(scores, noise)
            interval = interval.clip(1, len(names)) if len(names) else interval
            graded = dict(zip(("score", "low", "high"), interval.T, strict=True))
            if self.scale.kind == "numeric":
                return pd.DataFrame({"predicted": graded["score"], **graded, **margins})
            chances = self.reading.grade_probabilities(scores, len(names), noise)
            predicted = names[graded["score"].round().astype(int) - 1]
        else:
            chances = self.reading.probabilities(scores, noise)
            predicted = names[chances.argmax(axis=1)]
        columns = {f"p_{name}": column for name, column in zip(names, chances.T, strict=True)}
        return pd.DataFrame({"predicted": predicted, **graded, **columns, **margins})
