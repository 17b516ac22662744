"""The metric of many clips, from sums that are taken once and shared by all folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import blas, cho_factor, cho_solve
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.examples import Examples
from protovox.fewshot.prototypes import Metric, Prototypes, floored
from protovox.stats.scores import Codes, Floats, sum_by

Measure = Callable[[Tensor], Tensor]  # embeddings times an inverse covariance
_AT_ONCE = 1024  # clips


@dataclass(frozen=True)
class Scatter:
    """Each class's mean, and the within-class scatter matrix of the clips and of their changes."""

    counts: Floats  # (classes,)
    means: Floats  # (classes, dimensions); 0 for a class without clips
    squares: Floats  # (dimensions,): of the clips alone
    products: NDArray[np.float32]  # (dimensions, dimensions): the upper triangle
    rows: int  # the clips and their changes

    @classmethod
    def of(cls, examples: Examples, rows: Rows | None = None) -> "Scatter":
        """Sum these rows of the examples, or all of them."""
        rows = np.arange(len(examples)) if rows is None else rows
        values, labels, summed = examples.embeddings.numpy(), examples.labels, 0
        parts = [rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE)]
        counts = np.bincount(labels[rows], minlength=examples.classes).astype(float)
        sums = sum(sum_by(labels[part], values[part], examples.classes) for part in parts)
        means, size = sums / counts.clip(1)[:, None], values.shape[1]
        squares, products = np.zeros(size), np.zeros((size, size), np.float32, order="F")
        for part in parts:
            residuals = values[part] - means[labels[part]].astype(np.float32)
            squares += np.square(residuals).sum(0)
            stacked = np.concatenate([residuals, examples.disregarded(part).numpy()])
            products, summed = _plus(products, stacked), summed + len(stacked)
        return cls(counts, means, squares, products, summed)

    @classmethod
    def of_folds(cls, examples: Examples, folds: Codes) -> list["Scatter"]:
        """Sum each fold apart."""
        return [cls.of(examples, np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)]

    @classmethod
    def joined(cls, parts: Sequence["Scatter"]) -> "Scatter":
        """Pool the parts (Chan et al. 1983). Nothing is subtracted, so no held-out clip leaves a trace."""
        counts = np.sum([part.counts for part in parts], axis=0)
        means = sum(part.counts[:, None] * part.means for part in parts) / counts.clip(1)[:, None]
        squares, products = np.zeros(means.shape[1]), np.zeros_like(parts[0].products)
        for part in parts:
            moves = (np.sqrt(part.counts)[:, None] * (part.means - means))[part.counts > 0]
            squares += part.squares + np.square(moves).sum(0)
            products = _plus(np.add(products, part.products, out=products), moves)
        return cls(counts, means, squares, products, sum(part.rows for part in parts))

    @property
    def centre(self) -> Floats:
        """The mean of all clips."""
        return self.counts @ self.means / self.counts.sum()

    def metric(self, shrinkage: float, scale: Tensor | float = 1.0) -> Measure:
        """Return what `Metric.fit` gives for the clips, once each feature is divided by its scale."""
        clips = self.counts.sum()
        unit = np.broadcast_to(np.ravel(scale), self.squares.shape).astype(np.float32)
        system = self.products / unit
        system /= np.float32(clips) * unit[:, None]
        spread = (self.squares + self.counts @ np.square(self.means - self.centre)) / unit / unit / clips
        mean_square = system.diagonal().mean() * (clips / self.rows)
        variance = floored(torch.tensor(spread.mean()), torch.tensor(mean_square))
        system[np.diag_indices_from(system)] += shrinkage * variance.item()
        factor = cho_factor(system, overwrite_a=True, check_finite=False)
        return lambda rows: torch.from_numpy(cho_solve(factor, rows.numpy().T, check_finite=False).T)

    def prototypes(self, shrinkage: float, scale: Tensor) -> Prototypes:
        """Return what `Prototypes.fit` gives for the scaled clips."""
        centre = torch.from_numpy(self.centre[None]).float() / scale.flatten()
        offsets = (self.means - self.centre) * (self.counts > 0)[:, None]
        means = torch.from_numpy(offsets).float() / scale.flatten()
        return Prototypes("mahalanobis", centre, means, self.metric(shrinkage, scale)(means))


def is_tall(examples: Examples, blocks: Sequence[int] | None = None) -> bool:
    """Say whether the rows outnumber the dimensions, so that a `Scatter` is the cheaper way."""
    clips, variants, count, width = examples.changes.shape
    rows = clips * (1 + variants) + (len(examples.degraded.rows) if examples.degraded else 0)
    return rows >= (count if blocks is None else len(blocks)) * width


def fit_metric(examples: Examples, shrinkage: float) -> Measure:
    """Fit the examples' Mahalanobis metric in the cheaper of the two ways."""
    if is_tall(examples):
        return Scatter.of(examples).metric(shrinkage)
    return Metric.fit(examples.embeddings, examples.members, examples.disregarded()[None], shrinkage)


def _plus(products: NDArray[np.float32], rows: Floats) -> NDArray[np.float32]:
    return blas.ssyrk(1.0, rows.T, beta=1.0, c=products, overwrite_c=True)
