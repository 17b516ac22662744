"""The prototypical classifier of `fit` and `benchmark`, from vectors or from their inner products.

Unlike `prototypes`, it does not standardise each feature, so that one matrix of inner products serves every
episode and fold of a corpus. The covariance is instead shrunk towards the support's mean variance.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from protovox.fewshot.prototypes import solve_covariance

Distance = Literal["mahalanobis", "euclidean", "cosine"]
COSINE_SCALE = 10.0  # cosines span too little for a softmax
_TINY = 1e-20
_FLOOR = 1e-2  # of the variance, relative to the rest, where the support's clips are all but equal


@dataclass(frozen=True)
class Metric:
    """The inverse of (the covariance within classes + shrinkage * mean variance * identity)."""

    residuals: Tensor  # (..., rows, dimensions), in units of the support's deviation
    variance: Tensor  # (..., 1, 1)
    shrinkage: float

    @classmethod
    def fit(cls, support: Tensor, members: Tensor, variation: Tensor | None, shrinkage: float) -> "Metric":
        """`variation` holds further changes to disregard, such as those that a faster voice makes.

        Shapes: (..., clips, dimensions), (..., clips, classes), (..., clips, variants, dimensions).
        """
        residuals = support - members @ class_means(support, members)
        if variation is not None:
            residuals = torch.cat([residuals, variation.flatten(-3, -2).to(support.dtype)], -2)
        variance = (support - support.mean(-2, keepdim=True)).square().mean((-2, -1), keepdim=True)
        variance = floored(variance, residuals.square().mean((-2, -1), keepdim=True))
        weight = residuals.shape[-2] / support.shape[-2]  # the covariance is a mean over clips, not over rows
        return cls(residuals * (weight / variance).sqrt(), variance, shrinkage)

    def __call__(self, vectors: Tensor) -> Tensor:
        return solve_covariance(self.residuals, vectors, self.shrinkage) / self.variance


@dataclass(frozen=True)
class Discriminant:
    """Class means, as seen from the support's mean. Leading axes, if any, are separate tasks."""

    distance: Distance
    centre: Tensor  # (..., 1, dimensions)
    means: Tensor  # (..., classes, dimensions)
    directions: Tensor  # (..., classes, dimensions): the means under the metric

    @classmethod
    def fit(
        cls,
        support: Tensor,
        members: Tensor,
        distance: Distance = "mahalanobis",
        shrinkage: float = 1.0,
        variation: Tensor | None = None,
    ) -> "Discriminant":
        centre = support.mean(-2, keepdim=True)
        directions = means = class_means(support, members) - centre
        if distance == "mahalanobis":
            directions = Metric.fit(support, members, variation, shrinkage)(means)
        return cls(distance, centre, means, directions)

    def logits(self, vectors: Tensor) -> Tensor:
        """Minus the squared distance up to a constant for each clip, or the scaled cosine.

        Shapes: (..., clips, dimensions) -> (..., clips, classes).
        """
        centred = vectors - self.centre
        if self.distance == "cosine":
            return (
                COSINE_SCALE
                * functional.normalize(centred, dim=-1)
                @ functional.normalize(self.means, dim=-1).mT
            )
        return 2 * centred @ self.directions.mT - (self.means * self.directions).sum(-1).unsqueeze(-2)

    def likeness(self, vectors: Tensor, classes: Tensor) -> Tensor:
        """Two signs that each clip is of the class given for it; unlike logits, they are low for a stranger.

        How far it has come from the centre towards the prototype shows a class that was never taught, and
        minus its plain distance shows unfamiliar audio. Shapes: (clips, dimensions), (clips,) -> (clips, 2).
        """
        centred, means, directions = vectors - self.centre, self.means[classes], self.directions[classes]
        progress = (centred * directions).sum(1) / (means * directions).sum(1).clamp(min=_TINY)
        return torch.stack([progress, -(centred - means).norm(dim=1)], 1)


def floored(variance: Tensor, mean_square: Tensor) -> Tensor:
    """The support's mean variance, kept above a share of its rows' mean square."""
    return variance.maximum(_FLOOR * mean_square) + _TINY


def class_means(vectors: Tensor, members: Tensor) -> Tensor:
    """Shapes: (..., clips, dimensions), (..., clips, classes) -> (..., classes, dimensions)."""
    return members.mT @ vectors / members.sum(-2).clamp(min=1).unsqueeze(-1)


def logits_from_products(
    inner: Tensor,
    cross: Tensor,
    members: Tensor,
    distance: Distance,
    ridge: float,
    lengths: Tensor | None = None,
) -> Tensor:
    """The logits of `Discriminant`, up to a constant for each clip, at a cost that no dimension enters.

    The rows are the support's clips and then any rows of variation. `inner` holds their products with each
    other, `cross` the queries' with them, and `lengths`, for cosines, the queries' with themselves. `ridge`
    is the shrinkage over the number of dimensions.
    Shapes: (..., rows, rows), (..., queries, rows), (..., clips, classes) -> (..., queries, classes).
    """
    clips = members.shape[-2]
    # The prototypes less the support's mean, as weighted sums of the clips.
    averages = members / members.sum(-2, keepdim=True).clamp(min=1)
    weights = averages - 1 / clips
    to_means = inner[..., :clips] @ weights
    centre = inner[..., :clips].mean(-1).unsqueeze(-2)  # (..., 1, rows)
    centre_length = centre[..., :clips].mean(-1, keepdim=True)
    if distance == "mahalanobis":
        weights = functional.pad(weights, (0, 0, 0, inner.shape[-1] - clips))

        def residual(rows: Tensor) -> Tensor:
            rows[..., :clips, :] -= members @ (averages.mT @ rows[..., :clips, :])
            return rows

        squares = inner.diagonal(dim1=-2, dim2=-1).unsqueeze(-2)
        variance = squares[..., :clips].mean(-1, keepdim=True) - centre_length
        penalty = ridge * floored(variance, squares.mean(-1, keepdim=True))
        system = residual(residual(inner.clone()).mT)
        system.diagonal(dim1=-2, dim2=-1).add_(clips * penalty[..., 0])
        solved = torch.cholesky_solve(residual(to_means.clone()), torch.linalg.cholesky(system))
        weights = (weights - residual(solved)) / penalty
    used = weights.shape[-2]
    products = (cross - centre)[..., :used] @ weights
    own = (to_means[..., :used, :] * weights).sum(-2, keepdim=True)
    if distance != "cosine" or lengths is None:
        return 2 * products - own
    lengths = lengths.unsqueeze(-1) - 2 * cross[..., :clips].mean(-1, keepdim=True) + centre_length
    return COSINE_SCALE * products / (lengths * own).clamp(min=_TINY).sqrt()
