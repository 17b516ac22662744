"""Layers and shrinkage, chosen by cross-validation inside the training data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice
from protovox.fewshot.prototypes import Distance, logits_from_products
from protovox.stats.calibration import fit_temperature, probabilities
from protovox.stats.scores import Codes, Floats, encode, sum_by

_LEAST_CLIPS, _LEAST_GROUPS = 100, 3  # with fewer, the default stands
_MOST_CLIPS = 1200  # more are sampled
_MOST_LOGITS = 50_000  # of one candidate; with very many classes, choosing would take longer than it is worth


@dataclass(frozen=True)
class Selection:
    """Each candidate's loss on each held-out clip. The first candidate is the default."""

    candidates: Sequence[Choice]
    losses: Floats  # (clips, candidates), weighted so that each class counts alike; no rows if untested
    groups: Codes
    folds: Codes

    def best(self, without_fold: int = -1) -> Choice:
        """Return the default, unless another beats it by more than a standard error over the groups."""
        rows = self.folds != without_fold
        gains = sum_by(encode(self.groups[rows]), self.losses[rows, :1] - self.losses[rows])
        if len(gains) < _LEAST_GROUPS:
            return self.candidates[0]
        surely = gains.mean(0) - gains.std(0, ddof=1) / np.sqrt(len(gains))
        return self.candidates[int(surely.argmax())]


def candidates(
    default: Choice, shrinkages: Sequence[float], layers: int = 0, others: int = 0
) -> list[Choice]:
    """Pair each shrinkage with each run of neighbouring `layers` or, without any, with the default's blocks.

    The `others` are blocks that follow the layers, and every run keeps them.
    """
    rest = range(layers, layers + others)
    runs = [(*range(low, high + 1), *rest) for low in range(layers) for high in range(low, layers)]
    runs = runs or [default.blocks]
    return list(dict.fromkeys([default, *(Choice(run, each) for run in runs for each in shrinkages)]))


def select(
    examples: Examples,
    folds: Codes,
    choices: Sequence[Choice],
    distance: Distance,
    random: np.random.Generator,
    scale: Tensor | None = None,
) -> Selection:
    """Try the choices with prototypes. Each layer's inner products are computed once, for all of them."""
    tested = replace(examples.with_blocks(examples.blocks), strata=folds).sample(_MOST_CLIPS, random)
    tested = tested if scale is None else tested.scaled(scale)
    folds, labels = tested.strata, tested.labels
    counts = np.zeros((folds.max() + 1, examples.classes))
    np.add.at(counts, (folds, labels), 1)
    testable = (counts.sum(0) > counts)[folds, labels]  # its class occurs in another fold
    if len(choices) < 2 or testable.sum() < _LEAST_CLIPS or len(tested) * examples.classes > _MOST_LOGITS:
        return Selection(choices, np.empty((0, len(choices))), folds[:0], folds[:0])
    centred = (tested.blocks - tested.blocks.mean(0)).transpose(0, 1)
    products, members = centred @ centred.mT, tested.members
    logits = torch.empty(len(choices), len(tested), examples.classes)
    for fold in np.unique(folds):
        held, kept = (torch.from_numpy(np.flatnonzero(mask)) for mask in (folds == fold, folds != fold))
        columns = products.index_select(2, kept)
        parts = columns[:, kept], columns[:, held], products[:, held, held]
        for number, choice in enumerate(choices):
            inner, cross, lengths = (reduce(torch.add, (part[at] for at in choice.blocks)) for part in parts)
            ridge = choice.shrinkage / (len(choice.blocks) * centred.shape[2])
            logits[number, held] = logits_from_products(inner, cross, members[kept], distance, ridge, lengths)
    labels = labels[testable]
    losses = np.stack([_losses(each[testable], labels) for each in logits.numpy()], axis=1)
    weighted = losses / np.bincount(labels)[labels, None]
    return Selection(choices, weighted, tested.groups[testable], folds[testable])


def _losses(logits: Floats, labels: Codes) -> Floats:
    """The Brier score after calibration: smoother than accuracy, and steadier than log loss."""
    chances = probabilities(logits, fit_temperature(logits, labels))
    return 1 - 2 * chances[np.arange(len(labels)), labels] + np.square(chances).sum(1)
