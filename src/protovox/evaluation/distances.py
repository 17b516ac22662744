"""Euclidean distances between sets of embeddings."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.encoders.dense import row_products
from protovox.fewshot.prototypes import Prototypes
from protovox.stats.scores import Codes, Floats

_CELLS = 2**23  # distances that are held at once


def pairwise(first: Tensor, second: Tensor) -> Tensor:
    """Return all distances between rows. Shapes: (n, d), (m, d) -> (n, m)."""
    lengths = torch.linalg.vector_norm(second, dim=1).square_()
    squares = row_products(first, second).mul_(-2).add_(lengths)
    return squares.add_(torch.linalg.vector_norm(first, dim=1, keepdim=True).square_()).clamp_(min=0).sqrt_()


def nearest(clips: Tensor, real: Tensor, barred: tuple[Codes, Codes] | None = None) -> tuple[Floats, Codes]:
    """Return the distance to each clip's nearest real one, and its row. `barred` groups skip their own."""
    found = []
    for rows in _blocks(clips, real):
        distances = pairwise(clips[rows], real)
        if barred is not None:
            distances[torch.from_numpy(barred[0][rows, None] == barred[1])] = torch.inf
        found.append(distances.min(dim=1))
    return torch.cat([each.values for each in found]).numpy(), torch.cat([e.indices for e in found]).numpy()


def nearest_by_class(clips: Tensor, labels: Codes, real: Tensor, real_labels: Codes) -> Floats:
    """Distance to the nearest real clip of the same class (NaN if none) and of any class. Shape: (n, 2)."""
    found = np.empty((len(clips), 2), np.float32)
    for rows in _blocks(clips, real):
        distances = pairwise(clips[rows], real).numpy()
        same = np.where(labels[rows, None] == real_labels, distances, np.inf).min(axis=1)
        found[rows] = np.stack([np.where(np.isfinite(same), same, np.nan), distances.min(axis=1)], axis=1)
    return found


def _blocks(clips: Tensor, real: Tensor) -> list[slice]:
    size = max(256, _CELLS // len(real))
    return [slice(start, start + size) for start in range(0, len(clips), size)]


class Places(NamedTuple):
    """Where clips lie in the real corpus's standardised space."""

    nearest_distance: Floats
    nearest: Codes  # the row of the real corpus
    prototype_distance: Floats  # to that of the label
    radius: Floats  # from the real corpus's mean

    @classmethod
    def of(
        cls,
        clips: Tensor,
        labels: Codes,
        model: Prototypes,
        real: Tensor,
        folds: Codes | None = None,
        asked: Rows | slice = slice(None),
    ) -> "Places":
        """Locate standardised clips. Real clips, given their `folds`, find their nearest in another fold.

        Only the `asked` rows look for their nearest. The others get NaN and -1.
        """
        distance, row = np.full(len(clips), np.nan, np.float32), np.full(len(clips), -1)
        distance[asked], row[asked] = nearest(
            clips[asked], real, None if folds is None else (folds[asked], folds)
        )
        return cls(
            distance, row, (clips - model.means[labels]).norm(dim=1).numpy(), clips.norm(dim=1).numpy()
        )
