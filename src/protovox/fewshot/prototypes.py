"""The prototype classifier (Snell et al. 2017) that `evaluate`, `fit` and the studies all use.

Under the Mahalanobis distance it is linear discriminant analysis (LDA) with equal priors and shrinkage.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from protovox.encoders.dense import row_products

Distance = Literal["mahalanobis", "euclidean", "cosine"]
COSINE_SCALE = 10.0  # cosines span too little for a softmax
TINY = 1e-20
_FLOOR = 1e-2  # of the variance, relative to the rest, where the support's clips are all but equal


@dataclass(frozen=True)
class Metric:
    """The inverse of (the within-class covariance + shrinkage * mean variance * identity)."""

    residuals: Tensor  # (..., rows, dimensions)
    clips: int  # the covariance is a mean over clips, however many rows of variation each has
    ridge: Tensor  # (..., 1, 1): the shrinkage times the mean variance

    @classmethod
    def fit(
        cls,
        support: Tensor,
        members: Tensor,
        variation: Tensor | None = None,
        shrinkage: float = 1.0,
        standardised: bool = False,
    ) -> "Metric":
        """Fit the metric. `variation` holds further changes to disregard, such as a faster voice makes.

        Shapes: (..., clips, dimensions), (..., clips, classes), (..., clips, variants, dimensions).
        """
        residuals = (members @ class_means(support, members)).neg_().add_(support)
        if variation is not None:
            residuals = torch.cat([residuals, variation.flatten(-3, -2).to(support.dtype)], -2)
        variance = support.new_ones(1, 1)
        if not standardised:
            variance = (support - support.mean(-2, keepdim=True)).square().mean((-2, -1), keepdim=True)
            variance = floored(variance, residuals.square().mean((-2, -1), keepdim=True))
        return cls(residuals, support.shape[-2], shrinkage * variance)

    def __call__(self, targets: Tensor) -> Tensor:
        """Multiply by the inverse covariance; with fewer rows than dimensions, by the Woodbury identity."""
        residuals = self.residuals
        dual = residuals.shape[-2] < residuals.shape[-1]
        gram = _lower_gram(residuals if dual else residuals.mT)
        gram.diagonal(dim1=-2, dim2=-1).add_(self.clips * self.ridge[..., 0])
        factor = torch.linalg.cholesky(gram)
        if dual:
            explained = torch.cholesky_solve(residuals @ targets.mT, factor).mT @ residuals
            return (targets - explained) / self.ridge
        return torch.cholesky_solve(targets.mT, factor).mT * self.clips


@dataclass(frozen=True)
class Prototypes:
    """Class means, as seen from the support's mean. Leading axes, if any, are separate tasks."""

    distance: Distance
    centre: Tensor  # (..., 1, dimensions)
    means: Tensor  # (..., classes, dimensions), standardised
    directions: Tensor  # (..., classes, dimensions): the means under the metric
    scale: Tensor | float = 1.0  # (..., 1, dimensions), where the features are standardised

    @classmethod
    def fit(
        cls,
        support: Tensor,
        members: Tensor,
        distance: Distance = "mahalanobis",
        shrinkage: float = 1.0,
        variation: Tensor | None = None,
        standardise: bool = False,
    ) -> "Prototypes":
        """Fit a prototype for each class. `members` are the one-hot labels, and shapes are as for `Metric`.

        With `standardise`, each feature is first divided by its standard deviation in the support.
        """
        centre, scale = fit_scaling(support) if standardise else (support.mean(-2, keepdim=True), 1.0)
        centred = (support - centre).div_(scale)
        directions = means = class_means(centred, members)
        if distance == "mahalanobis":
            if standardise and variation is not None:
                variation = variation / torch.as_tensor(scale).unsqueeze(-2)
            directions = Metric.fit(centred, members, variation, shrinkage, standardise)(means)
        return cls(distance, centre, means, directions, scale)

    def standardise(self, embeddings: Tensor) -> Tensor:
        """Return the embeddings in the space of the `means`."""
        return (embeddings - self.centre).div_(self.scale)

    def logits(self, embeddings: Tensor) -> Tensor:
        """Return minus the squared distance up to a constant for each clip, or the scaled cosine.

        Shapes: (..., clips, dimensions) -> (..., clips, classes).
        """
        if self.distance == "cosine":
            clips, means = (
                functional.normalize(x, dim=-1) for x in (self.standardise(embeddings), self.means)
            )
            return COSINE_SCALE * clips @ means.mT
        lengths = (self.means * self.directions).sum(-1).unsqueeze(-2)
        return (embeddings - self.centre) @ (2 * self.directions / self.scale).mT - lengths

    def likeness(self, embeddings: Tensor, classes: Tensor) -> Tensor:
        """Return two signs that each clip is of its given class; unlike logits, they are low for a stranger.

        How far it has come from the centre towards the prototype shows a class that was never taught, and
        minus its plain distance shows unfamiliar audio. Shapes: (clips, dimensions), (clips,) -> (clips, 2).
        """
        centred, means, directions = (
            self.standardise(embeddings),
            self.means[classes],
            self.directions[classes],
        )
        progress = (centred * directions).sum(1) / (means * directions).sum(1).clamp(min=TINY)
        return torch.stack([progress, -(centred - means).norm(dim=1)], 1)


def logits_from_products(
    inner: Tensor,
    cross: Tensor,
    members: Tensor,
    distance: Distance,
    ridge: float,
    lengths: Tensor | None = None,
) -> Tensor:
    """Return the logits of `Prototypes`, up to a constant for each clip, from inner products alone.

    One matrix can then serve every episode and fold. The rows are the support's clips and then any rows of
    variation. `inner` holds their products with each other, `cross` the queries' with them, and `lengths`,
    for cosines, the queries' with themselves. `ridge` is the shrinkage over the number of dimensions.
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
    return COSINE_SCALE * products / (lengths * own).clamp(min=TINY).sqrt()


def fit_scaling(embeddings: Tensor) -> tuple[Tensor, Tensor]:
    """Return each feature's mean and standard deviation. A feature that does not vary is left unscaled."""
    centre = embeddings.mean(-2, keepdim=True)
    scale = (embeddings - centre).square_().mean(-2, keepdim=True).sqrt_()
    return centre, scale.masked_fill(scale <= 1e-6 * centre.abs() + 1e-20, 1)


def floored(variance: Tensor, mean_square: Tensor) -> Tensor:
    """Keep the support's mean variance above a share of its rows' mean square."""
    return variance.maximum(_FLOOR * mean_square) + TINY


def class_means(embeddings: Tensor, members: Tensor) -> Tensor:
    """Average each class. Shapes: (..., clips, width), (..., clips, classes) -> (..., classes, width)."""
    return members.mT @ embeddings / members.sum(-2).clamp(min=1).unsqueeze(-1)


def _lower_gram(rows: Tensor, block: int = 256) -> Tensor:
    """The lower triangle of `rows @ rows.T`, which is all that Cholesky reads, at about half the cost."""
    rows, size = rows.contiguous(), rows.shape[-2]
    gram = rows.new_zeros(*rows.shape[:-1], size)
    for start in range(0, size, block):
        stop = start + block
        gram[..., start:stop, :stop] = row_products(rows[..., start:stop, :], rows[..., :stop, :])
    return gram
