"""Euclidean distances between sets of embeddings."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from protovox.encoders.dense import row_products
from protovox.fewshot.prototypes import Prototypes
from protovox.stats.scores import Codes, Floats

_BLOCK = 2048


def pairwise(first: Tensor, second: Tensor) -> Tensor:
    """Return all distances between rows. Shapes: (n, d), (m, d) -> (n, m)."""
    lengths = torch.linalg.vector_norm(second, dim=1).square_()
    squares = row_products(first, second).mul_(-2).add_(lengths)
    return squares.add_(torch.linalg.vector_norm(first, dim=1, keepdim=True).square_()).clamp_(min=0).sqrt_()


def nearest(clips: Tensor, real: Tensor, barred: tuple[Codes, Codes] | None = None) -> tuple[Floats, Codes]:
    """Return the distance to each clip's nearest real one, and its row. `barred` groups skip their own."""
    found = []
    for start in range(0, len(clips), _BLOCK):
        distances = pairwise(clips[start : start + _BLOCK], real)
        if barred is not None:
            distances[torch.from_numpy(barred[0][start : start + _BLOCK, None] == barred[1])] = torch.inf
        found.append(distances.min(dim=1))
    return torch.cat([each.values for each in found]).numpy(), torch.cat([e.indices for e in found]).numpy()


def nearest_by_class(clips: Tensor, labels: Codes, real: Tensor, real_labels: Codes) -> Floats:
    """Distance to the nearest real clip of the same class (NaN if none) and of any class. Shape: (n, 2)."""
    distances = pairwise(clips, real).numpy()
    same = np.where(labels[:, None] == real_labels, distances, np.inf).min(axis=1)
    return np.stack([np.where(np.isfinite(same), same, np.nan), distances.min(axis=1)], axis=1)


class Places(NamedTuple):
    """Where clips lie in the real corpus's standardised space."""

    nearest_distance: Floats
    nearest: Codes  # the row of the real corpus
    prototype_distance: Floats  # to that of the label
    radius: Floats  # from the real corpus's mean

    @classmethod
    def of(
        cls, clips: Tensor, labels: Codes, model: Prototypes, real: Tensor, folds: Codes | None = None
    ) -> "Places":
        """Locate standardised clips. Real clips, given their `folds`, find their nearest in another fold."""
        closest = nearest(clips, real, None if folds is None else (folds, folds))
        return cls(*closest, (clips - model.means[labels]).norm(dim=1).numpy(), clips.norm(dim=1).numpy())
