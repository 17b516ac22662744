"""What counts once: a clip or, where labels belong to the speakers, all of a speaker's clips."""

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.prototypes import Distance, Prototypes, fit_prototypes
from protovox.stats.scores import Codes, Floats, mean_by


def pooled(cases: Codes, values: Floats) -> tuple[Rows, Floats]:
    """The position of each case's first clip, and the mean of its clips' values."""
    _, first, which = np.unique(cases, return_index=True, return_inverse=True)
    if len(first) == len(cases):
        return np.arange(len(cases)), values
    return first, mean_by(which, values).astype(values.dtype)


def fit_cases(vectors: Tensor, labels: Codes, cases: Codes, classes: int, distance: Distance) -> Prototypes:
    first, means = pooled(cases, vectors.numpy())
    return fit_prototypes(torch.from_numpy(means), torch.from_numpy(labels[first]), classes, distance)
