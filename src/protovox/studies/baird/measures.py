"""The measures of Baird et al. (2021), section 4, as the paper takes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.images import Levels
from protovox.evaluation.distances import nearest
from protovox.fewshot.prototypes import Prototypes
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import Codes, confusion, confusion_by, macro_f1

SOURCE = "source"
MODELS = ("fold-1", "fold-2+3")
EVALUATIONS, EPISODES, SHOTS = 5, 50, 5
_BLOCKS = 50  # of clips, which stand in for speakers where none are named


@dataclass(frozen=True)
class Points:
    """Clips in a model's embedding space."""

    vectors: Tensor  # (clips, dimensions)
    labels: Codes
    speakers: np.ndarray

    def take(self, rows: Rows) -> "Points":
        return Points(self.vectors[rows], self.labels[rows], self.speakers[rows])


@dataclass(frozen=True)
class Score:
    f1: Sampled  # over all the evaluations, with speakers as the units
    by_clip: Sampled
    best: float  # of the single evaluations, which is what the paper reports
    clips: int

    @property
    def estimate(self) -> Estimate:
        return self.f1.share(self.clips)

    def gain_over(self, other: "Score") -> Estimate:
        """On the same queries. A few speakers may agree by chance, so the clips' own error is the floor."""
        return (self.f1 - other.f1).at_least((self.by_clip - other.by_clip).error).estimate(limit=1)


@dataclass(frozen=True)
class Study:
    """Everything that the report shows."""

    settings: dict[str, Any]
    notes: list[str]
    folds: list[Corpus]
    sets: dict[str, Corpus]  # SOURCE is Fold-1
    similarity: dict[str, dict[str, Score]]  # by model and set
    diversity: dict[str, dict[str, dict[str, float]]]  # by model, set and class
    plausibility: dict[str, Score]  # on Fold-3, by the set that joined Fold-1 in training
    held_out: dict[str, Score]  # the same on Folds 2 and 3
    examples: dict[str, tuple[int, Levels]]  # a row of each set, and its spectrogram
    points: dict[str, Points]  # each set in the Fold-2+3 model
    prototypes: Tensor  # of that model


def classify(support: Points, directions: Tensor, queries: Points, seed: int) -> Score:
    """Macro F1 over episodes of five support and five query clips a class, with an interval over speakers.

    `directions` are the support's vectors times the model's inverse covariance. The queries drawn depend only
    on the seed, so two models' scores are paired.
    """
    classes = int(support.labels.max()) + 1
    shots = _draw(support.labels, np.random.default_rng([seed, 1]))
    asked = np.concatenate(_draw(queries.labels, np.random.default_rng([seed, 2])), axis=1)
    predicted = np.empty_like(asked)
    for episode, rows in enumerate(asked):
        means, weights = (
            torch.stack([vectors[each[episode]].mean(0) for each in shots])
            for vectors in (support.vectors, directions)
        )
        prototypes = Prototypes("mahalanobis", torch.zeros(1), means, weights)
        predicted[episode] = prototypes.logits(queries.vectors[rows]).argmax(1).numpy()
    labels = queries.labels[asked]
    evaluations = zip(labels.reshape(EVALUATIONS, -1), predicted.reshape(EVALUATIONS, -1), strict=True)
    best = max(float(macro_f1(confusion(*pair, classes))) for pair in evaluations)

    def f1_by(names: np.ndarray) -> Sampled:
        units, groups = np.unique(names, return_inverse=True)
        counts = confusion_by(groups[asked].ravel(), labels.ravel(), predicted.ravel(), classes)
        return jackknife(units[: len(counts)], counts, macro_f1)

    by_clip = f1_by(np.arange(len(queries.labels)) % _BLOCKS)
    return Score(
        f1_by(queries.speakers) if all(queries.speakers) else by_clip, by_clip, best, len(queries.labels)
    )


def _draw(labels: Codes, rng: np.random.Generator) -> list[Rows]:
    """For each class that has clips, its rows in each episode. Shape: (episodes, up to SHOTS)."""
    members = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return [rows[rng.random((EVALUATIONS * EPISODES, len(rows))).argsort(1)[:, :SHOTS]] for rows in members]


def pair_distances(candidates: Points, source: Points) -> dict[int, float]:
    """For each class, the mean distance from a candidate to the closest source clip of that class."""
    distances = {}
    for label in np.unique(candidates.labels):
        own, real = (points.vectors[points.labels == label] for points in (candidates, source))
        distances[int(label)] = (own - real[nearest(own, real)[1]]).norm(dim=1).mean().item()
    return distances
