"""The experiments of Baird et al. (2021), section 4: similarity, diversity and plausibility."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protovox.audio.transforms.chain import SPECAUGMENT
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.images import Levels
from protovox.encoders.trainable.cnn import SpectrogramCnn
from protovox.evaluation.distances import nearest
from protovox.fewshot.prototypes import Prototypes
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import Codes, confusion, confusion_by, macro_f1
from protovox.studies.baird.models import Model, Pretrained, Trained, labels_of, masked_image
from protovox.text import quoted

SOURCE = "source"
MODELS = ("fold-1", "fold-2+3")
EVALUATIONS, EPISODES, SHOTS = 5, 50, 5  # as in the paper
_BLOCKS = 50  # of clips, which stand in for speakers where none are named


@dataclass(frozen=True)
class Points:
    """Clips in a model's embedding space."""

    embeddings: Tensor  # (clips, dimensions)
    labels: Codes
    speakers: np.ndarray

    def take(self, rows: Rows) -> "Points":
        """Return only the clips in these rows."""
        return Points(self.embeddings[rows], self.labels[rows], self.speakers[rows])


@dataclass(frozen=True)
class Score:
    """The macro F1 of one set under one model."""

    f1: Sampled  # over all the evaluations, with speakers as the units
    by_clip: Sampled
    best: float  # of the single evaluations, which is what the paper reports
    clips: int

    @property
    def estimate(self) -> Estimate:
        """Return the mean F1 with its 95% interval."""
        return self.f1.share(self.clips)

    def gain_over(self, other: "Score") -> Estimate:
        """Return the paired gain. A few speakers may agree by chance, so the error over clips is a floor."""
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
    prototypes: list[Tensor]  # of that model


def trainings(sets: Mapping[str, Corpus], held_out: Corpus) -> list[list[Corpus]]:
    """List the corpora that each model is trained on: Fold-1, Folds 2 and 3, and Fold-1 with each set."""
    source, *candidates = sets.values()
    return [[source], [held_out], *([source, each] for each in candidates)]


def run_experiments(
    learner: Pretrained | Trained,
    sets: dict[str, Corpus],
    held_out: Corpus,
    settings: dict[str, Any],
    notes: list[str],
) -> Study:
    """Train each model and take its measures. `sets` begins with Fold-1; `held_out` is Folds 2 and 3."""
    source, classes, seed = sets[SOURCE], sets[SOURCE].classes, settings["seed"]
    dev, test = (np.flatnonzero(held_out.column("split") == split) for split in ("dev", "test"))

    def points(model: Model, *parts: Corpus) -> Points:
        return Points(
            torch.cat([model.embed(part) for part in parts]),
            np.searchsorted(np.array(classes, dtype=object), labels_of(parts)),
            np.concatenate([part.column("speaker") for part in parts]),
        )

    similarity, diversity, on_fold_3, on_both = {}, {}, {}, {}
    names = [*MODELS, *(f"fold-1 + {name}" for name in list(sets)[1:])]
    added = [SOURCE, None, *list(sets)[1:]]
    for name, addition, parts in zip(names, added, trainings(sets, held_out), strict=True):
        model = learner.train(quoted(name), parts)
        support = points(model, *parts)
        score = partial(classify, support, model.directions(support.embeddings), seed=seed)
        if addition is not None:
            unseen = points(model, held_out)
            on_fold_3[addition], on_both[addition] = score(unseen.take(test)), score(unseen)
        if name in MODELS:
            placed = {key: points(model, corpus) for key, corpus in sets.items()}
            similarity[name] = {key: score(each) for key, each in placed.items()}
            diversity[name] = {
                key: {classes[label]: far for label, far in pair_distances(each, placed[SOURCE]).items()}
                for key, each in (placed | {SOURCE: support}).items()
            }
            means = [support.embeddings[support.labels == label].mean(0) for label in range(len(classes))]
    folds = [source, held_out.take(dev), held_out.take(test)]
    examples = _examples(sets, seed, settings["specaugment"] == "images")
    return Study(
        settings, notes, folds, sets, similarity, diversity, on_fold_3, on_both, examples, placed, means
    )


def classify(support: Points, directions: Tensor, queries: Points, seed: int) -> Score:
    """Score episodes of five support and five query clips a class by macro F1.

    `directions` are the support's embeddings times the model's inverse covariance. The queries drawn depend
    only on the seed, so two models' scores are paired.
    """
    classes = int(support.labels.max()) + 1
    shots = _draw(support.labels, np.random.default_rng([seed, 1]))
    asked = np.concatenate(_draw(queries.labels, np.random.default_rng([seed, 2])), axis=1)
    predicted = np.empty_like(asked)
    for episode, rows in enumerate(asked):
        means, weights = (
            torch.stack([embeddings[each[episode]].mean(0) for each in shots])
            for embeddings in (support.embeddings, directions)
        )
        prototypes = Prototypes("mahalanobis", torch.zeros(1), means, weights)
        predicted[episode] = prototypes.logits(queries.embeddings[rows]).argmax(1).numpy()
    labels = queries.labels[asked]
    evaluations = zip(labels.reshape(EVALUATIONS, -1), predicted.reshape(EVALUATIONS, -1), strict=True)
    best = max(float(macro_f1(confusion(*pair, classes))) for pair in evaluations)

    def f1_by(names: np.ndarray) -> Sampled:
        units, groups = np.unique(names, return_inverse=True)
        counts = confusion_by(groups[asked].ravel(), labels.ravel(), predicted.ravel(), classes)
        return jackknife(units[: len(counts)], counts, macro_f1)

    by_clip = f1_by(np.arange(len(queries.labels)) % _BLOCKS)
    f1 = f1_by(queries.speakers) if all(queries.speakers) else by_clip
    return Score(f1, by_clip, best, len(queries.labels))


def _draw(labels: Codes, rng: np.random.Generator) -> list[Rows]:
    """For each class that has clips, its rows in each episode. Shape: (episodes, up to SHOTS)."""
    members = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return [rows[rng.random((EVALUATIONS * EPISODES, len(rows))).argsort(1)[:, :SHOTS]] for rows in members]


def pair_distances(candidates: Points, source: Points) -> dict[int, float]:
    """Return each class's mean distance from a candidate to the closest source clip of that class."""
    distances = {}
    for label in np.unique(candidates.labels):
        own, real = (points.embeddings[points.labels == label] for points in (candidates, source))
        distances[int(label)] = (own - real[nearest(own, real)[1]]).norm(dim=1).mean().item()
    return distances


def _examples(sets: Mapping[str, Corpus], seed: int, masks_images: bool) -> dict[str, tuple[int, Levels]]:
    """Each set's first clip of the first class that it has."""
    reader, examples = SpectrogramCnn(), {}
    for name, corpus in sets.items():
        row = int(np.argmax(corpus.labels == corpus.classes[0]))
        masked = masks_images and name == SPECAUGMENT
        _, samples = next((sets[SOURCE] if masked else corpus).take(np.array([row])).waveforms())
        examples[name] = row, masked_image(reader, samples, seed) if masked else reader.levels(samples)
    return examples
