"""Class prototypes (Snell et al. 2017) under a Mahalanobis or Euclidean distance, fitted in closed form."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from protovox.encoders.dense import row_products

Distance = Literal["mahalanobis", "euclidean"]


@dataclass(frozen=True)
class Prototypes:
    """Class means of standardised features. Leading axes, if any, are separate tasks."""

    centre: Tensor  # (..., 1, dimensions)
    scale: Tensor  # (..., 1, dimensions)
    means: Tensor  # (..., classes, dimensions), standardised
    directions: Tensor  # (..., classes, dimensions): the means times the inverse covariance
    present: Tensor  # (..., classes): whether the class had any clip

    def standardise(self, vectors: Tensor) -> Tensor:
        return (vectors - self.centre).div_(self.scale)

    def logits(self, vectors: Tensor) -> Tensor:
        """Minus half the squared distance to each prototype, up to a constant for each clip.

        Shapes: (..., clips, dimensions) -> (..., clips, classes). Absent classes get minus infinity.
        """
        bias = (self.means * self.directions).sum(-1).div(-2).masked_fill(~self.present, -torch.inf)
        return (vectors - self.centre) @ (self.directions / self.scale).mT + bias.unsqueeze(-2)


def fit_scaling(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's mean and standard deviation; a feature that does not vary is left unscaled."""
    centre = vectors.mean(-2, keepdim=True)
    scale = (vectors - centre).square_().mean(-2, keepdim=True).sqrt_()
    return centre, scale.masked_fill(scale <= 1e-6 * centre.abs() + 1e-20, 1)


def fit_prototypes(
    vectors: Tensor, labels: Tensor, classes: int, distance: Distance = "mahalanobis", shrinkage: float = 1.0
) -> Prototypes:
    """Fit prototypes. The Mahalanobis covariance is the within-class one plus `shrinkage` times the identity.

    Shapes: (..., clips, dimensions), (..., clips).
    """
    centre, scale = fit_scaling(vectors)
    standard = (vectors - centre).div_(scale)
    members = functional.one_hot(labels, classes).to(vectors.dtype)
    counts = members.sum(-2)
    means = members.mT @ standard / counts.clamp(min=1).unsqueeze(-1)
    directions = means
    if distance == "mahalanobis":
        directions = solve_covariance(standard.sub_(members @ means), means, shrinkage)
    return Prototypes(centre, scale, means, directions, counts > 0)


def solve_covariance(residuals: Tensor, targets: Tensor, shrinkage: float = 1.0) -> Tensor:
    """`targets` times the inverse of (the residuals' covariance + shrinkage * identity).

    With fewer clips than dimensions it is solved in the dual, by the Woodbury identity.
    Shapes: (..., clips, dimensions), (..., rows, dimensions) -> (..., rows, dimensions).
    """
    clips, dimensions = residuals.shape[-2:]
    dual = clips < dimensions
    gram = _lower_gram(residuals if dual else residuals.mT)
    gram.diagonal(dim1=-2, dim2=-1).add_(clips * shrinkage)
    factor = torch.linalg.cholesky(gram)
    if dual:
        return (targets - torch.cholesky_solve(residuals @ targets.mT, factor).mT @ residuals) / shrinkage
    return torch.cholesky_solve(targets.mT, factor).mT * clips


def _lower_gram(rows: Tensor, block: int = 256) -> Tensor:
    """The lower triangle of `rows @ rows.T`, which is all that Cholesky reads, at about half the cost."""
    rows, size = rows.contiguous(), rows.shape[-2]
    gram = rows.new_zeros(*rows.shape[:-1], size)
    for start in range(0, size, block):
        stop = start + block
        gram[..., start:stop, :stop] = row_products(rows[..., start:stop, :], rows[..., :stop, :])
    return gram
