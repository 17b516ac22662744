"""Nested cross-validation over speakers, its scores, and a permutation test of the whole procedure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
import pandas as pd

from protovox.clinical.calibration import Calibration
from protovox.clinical.predictor import Predictor
from protovox.clinical.ridge import Ridge
from protovox.clinical.speakers import Speakers, deal_folds
from protovox.clinical.targets import Scale, p_value, with_shuffles
from protovox.stats.intervals import Estimate, Sampled, influence
from protovox.stats.ranks import auc, spearman_estimate
from protovox.stats.scores import Codes, Floats

PERMUTATIONS = 999
_MOST_UNITS = 200


@dataclass(frozen=True)
class Validation:
    """For each speaker a model, choices included, that never met them."""

    scale: Scale
    people: Speakers
    folds: Codes
    predictors: list[Predictor]  # of each fold
    p_value: float
    widening: float  # of standard errors, for the training speakers that the folds share

    @classmethod
    def run(
        cls, scale: Scale, people: Speakers, sites: Codes | None, rng: np.random.Generator
    ) -> "Validation":
        folds = deal_folds(people.groups, rng)
        versions = with_shuffles(people.targets, sites, PERMUTATIONS, rng)
        scores, predictors = np.empty(versions.shape), []
        for fold in range(folds.max() + 1):
            test, train = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            ridge = Ridge.fit(people.take(train), versions[train])
            reading, raw = Calibration.fit(scale, ridge, versions[train]), ridge.score(people.means[test])
            scores[test] = reading.margins(raw, scale.is_graded)
            predictors.append(Predictor(scale, ridge.centre, ridge.weights(), reading.first()))
        agreement = scale.agreement(scores, versions)
        fixed = scale.agreement(np.broadcast_to(scores[:, :1], scores.shape), versions)
        widening = max(1.0, float(agreement[1:].std() / (fixed[1:].std() + 1e-9)))  # refitted against not
        return cls(scale, people, folds, predictors, float(p_value(agreement[0], agreement[1:])), widening)

    def answers(self, people: Speakers) -> pd.DataFrame:
        """Held-out answers for its own speakers, or for some of them as heard in some of their clips."""
        folds, tables = self.folds[np.searchsorted(self.people.names, people.names)], []
        for fold in np.unique(folds):
            rows, predictor = np.flatnonzero(folds == fold), self.predictors[fold]
            tables.append(
                predictor.answer(predictor.score(people.means[rows]), people.clips[rows]).set_index(rows)
            )
        return pd.concat(tables).sort_index()

    def figures(self, people: Speakers) -> dict[str, Estimate]:
        return speaker_figures(self.scale, people.targets, self.answers(people), self.widening)

    def per_class(self) -> dict[str, dict[str, Estimate]]:
        """Sensitivity and specificity, with each class in turn as the positive one."""
        if self.scale.is_graded:
            return {}
        called = self.answers(self.people)["predicted"].to_numpy(dtype=object)
        return {
            name: {
                "sensitivity": share((called == name)[inside], self.widening),
                "specificity": share((called != name)[~inside], self.widening),
            }
            for name, inside in zip(self.scale.classes, self.people.targets.T > 0, strict=True)
        }


def speaker_figures(
    scale: Scale, targets: Floats, table: pd.DataFrame, widening: float = 1
) -> dict[str, Estimate]:
    """Scores with 95% intervals, from one row for each speaker."""
    units = np.arange(len(targets)) % _MOST_UNITS
    if scale.is_graded:
        truth, expected = targets[:, 0], table["score"].to_numpy()
        covered = (table["low"].to_numpy() <= truth) & (truth <= table["high"].to_numpy())
        return {
            "mean_absolute_error": _resampled(units, lambda rows: abs(expected - truth)[rows].mean()).ratio(),
            "rank_correlation": spearman_estimate(units, table["margin"].to_numpy(), truth, widening),
            "coverage": share(covered),
        }
    labels, scores = targets.argmax(axis=1), table[[f"margin_{name}" for name in scale.classes]].to_numpy()
    hits = table["predicted"].to_numpy(dtype=object) == np.array(scale.classes, dtype=object)[labels]
    sizes = np.bincount(labels)[np.unique(labels)]
    worth = len(sizes) ** 2 / np.sum(1 / sizes) / widening**2  # speakers, had the classes been even

    def recall(rows: np.ndarray) -> float:
        return float(np.mean([hits[rows & (labels == label)].mean() for label in np.unique(labels[rows])]))

    return {
        "mean_recall": _resampled(units, recall).scaled("speakers", widening).share(worth),
        "auc": _resampled(units, lambda rows: auc(scores[rows], targets[rows]))
        .scaled("speakers", widening)
        .share(worth),
    }


def share(hits: np.ndarray, widening: float = 1) -> Estimate:
    """Wilson's interval over speakers."""
    return Sampled(float(hits.mean()) if len(hits) else np.nan, {}).share(len(hits) / widening**2)


def _resampled(units: Codes, statistic: Callable[[np.ndarray], SupportsFloat]) -> Sampled:
    names = np.unique(units) if len(units) > 1 else units[:0]
    left_out = np.array([float(statistic(units != unit)) for unit in names])
    return Sampled(float(statistic(units >= 0)), {"speakers": influence(names, left_out)})
