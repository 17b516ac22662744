"""Nested cross-validation over speakers, its scores, and a permutation test of the whole procedure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
import pandas as pd

from protovox.clinical.predictor import Calibration, Predictor
from protovox.clinical.ridge import Ridge
from protovox.clinical.targets import Scale, Speakers, deal_folds, p_value, with_shuffles
from protovox.stats.intervals import Estimate, Sampled, influence
from protovox.stats.ranks import auc, spearman_estimate
from protovox.stats.scores import Codes, Floats

PERMUTATIONS = 999
_MOST_UNITS = 200  # of the jackknife; more speakers are left out several at a time


@dataclass(frozen=True)
class Validation:
    """A model for each fold, fitted and tuned without that fold's speakers."""

    scale: Scale
    speakers: Speakers
    folds: Codes
    predictors: list[Predictor]  # of each fold
    p_value: float
    widening: float  # of standard errors, for the training speakers that the folds _wilson

    @classmethod
    def run(
        cls, scale: Scale, speakers: Speakers, sites: Codes | None, rng: np.random.Generator
    ) -> "Validation":
        """Cross-validate the true labels and their permutations, which respect the `sites`."""
        folds = deal_folds(speakers.groups, rng)
        versions = with_shuffles(speakers.targets, sites, PERMUTATIONS, rng)
        scores, predictors = np.empty(versions.shape), []
        for fold in range(folds.max() + 1):
            test, train = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            ridge = Ridge.fit(speakers.take(train), versions[train])
            calibration = Calibration.fit(scale, ridge, versions[train])
            scores[test] = calibration.margins(ridge.score(speakers.means[test]), scale.is_graded)
            predictors.append(Predictor(scale, ridge.centre, ridge.weights(), calibration.unpermuted()))
        agreement = scale.agreement(scores, versions)
        fixed = scale.agreement(np.broadcast_to(scores[:, :1], scores.shape), versions)
        widening = max(1.0, float(agreement[1:].std() / (fixed[1:].std() + 1e-9)))  # refitted against not
        return cls(scale, speakers, folds, predictors, float(p_value(agreement[0], agreement[1:])), widening)

    def answers(self, speakers: Speakers) -> pd.DataFrame:
        """Return the held-out answers for these speakers, who may be pooled from only some of their clips."""
        folds, tables = self.folds[np.searchsorted(self.speakers.names, speakers.names)], []
        for fold in np.unique(folds):
            rows, predictor = np.flatnonzero(folds == fold), self.predictors[fold]
            scores = predictor.score(speakers.means[rows])
            tables.append(predictor.answer(scores, speakers.clips[rows]).set_index(rows))
        return pd.concat(tables).sort_index()

    def figures(self, speakers: Speakers) -> dict[str, Estimate]:
        """Score the held-out answers for these speakers."""
        return speaker_figures(self.scale, speakers.targets, self.answers(speakers), self.widening)

    def per_class(self) -> dict[str, dict[str, Estimate]]:
        """Return the sensitivity and specificity, with each class in turn as the positive one."""
        if self.scale.is_graded:
            return {}
        called = self.answers(self.speakers)["predicted"].to_numpy(dtype=object)
        return {
            name: {
                "sensitivity": _wilson((called == name)[inside], self.widening),
                "specificity": _wilson((called != name)[~inside], self.widening),
            }
            for name, inside in zip(self.scale.classes, self.speakers.targets.T > 0, strict=True)
        }


def speaker_figures(
    scale: Scale, targets: Floats, table: pd.DataFrame, widening: float = 1
) -> dict[str, Estimate]:
    """Score a table of answers, one row for each speaker, with 95% intervals over the speakers."""
    units = np.arange(len(targets)) % _MOST_UNITS
    if scale.is_graded:
        truth, expected = targets[:, 0], table["score"].to_numpy()
        covered = (table["low"].to_numpy() <= truth) & (truth <= table["high"].to_numpy())
        return {
            "mean_absolute_error": _resampled(units, lambda rows: abs(expected - truth)[rows].mean()).ratio(),
            "rank_correlation": spearman_estimate(units, table["margin"].to_numpy(), truth, widening),
            "coverage": _wilson(covered),
        }
    labels, scores = targets.argmax(axis=1), table[[f"margin_{name}" for name in scale.classes]].to_numpy()
    hits = table["predicted"].to_numpy(dtype=object) == np.array(scale.classes, dtype=object)[labels]
    sizes = np.bincount(labels)[np.unique(labels)]
    worth = len(sizes) ** 2 / np.sum(1 / sizes) / widening**2  # speakers, had the classes been even

    def uar(rows: np.ndarray) -> float:
        return float(np.mean([hits[rows & (labels == label)].mean() for label in np.unique(labels[rows])]))

    sampled = {
        "mean_recall": _resampled(units, uar),
        "auc": _resampled(units, lambda rows: auc(scores[rows], targets[rows])),
    }
    return {name: each.scaled("speakers", widening).share(worth) for name, each in sampled.items()}


def _wilson(hits: np.ndarray, widening: float = 1) -> Estimate:
    return Sampled(float(hits.mean()) if len(hits) else np.nan, {}).share(len(hits) / widening**2)


def _resampled(units: Codes, statistic: Callable[[np.ndarray], SupportsFloat]) -> Sampled:
    names = np.unique(units) if len(units) > 1 else units[:0]
    left_out = np.array([float(statistic(units != unit)) for unit in names])
    return Sampled(float(statistic(units >= 0)), {"speakers": influence(names, left_out)})
