"""What counts once: a clip or, where labels belong to the speakers, all of a speaker's clips."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.prototypes import Distance, Prototypes
from protovox.stats.scores import Codes, Floats, mean_by


def pooled(cases: Codes, values: Floats) -> tuple[Rows, Floats]:
    """The position of each case's first clip, and the mean of its clips' values."""
    _, first, which = np.unique(cases, return_index=True, return_inverse=True)
    if len(first) == len(cases):
        return np.arange(len(cases)), values
    return first, mean_by(which, values).astype(values.dtype)


@dataclass(frozen=True)
class Classifier:
    """Prototypes of standardised embeddings, which may lack some classes."""

    prototypes: Prototypes
    present: np.ndarray

    def standardise(self, vectors: Tensor) -> Tensor:
        return self.prototypes.standardise(vectors)


def fit_cases(vectors: Tensor, labels: Codes, cases: Codes, classes: int, distance: Distance) -> Classifier:
    first, means = pooled(cases, vectors.numpy())
    members = torch.from_numpy(labels[first, None] == np.arange(classes)).float()
    prototypes = Prototypes.fit(torch.from_numpy(means), members, distance, standardise=True)
    return Classifier(prototypes, members.any(0).numpy())
