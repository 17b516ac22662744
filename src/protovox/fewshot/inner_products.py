"""The logits of `Prototypes` from inner products alone, so that one matrix serves every episode and fold."""

import torch
from torch import Tensor
from torch.nn import functional

from protovox.fewshot.prototypes import COSINE_SCALE, TINY, Distance, floored


def logits_from_products(
    inner: Tensor,
    cross: Tensor,
    members: Tensor,
    distance: Distance,
    ridge: float,
    lengths: Tensor | None = None,
) -> Tensor:
    """The logits of `Prototypes`, up to a constant for each clip, at a cost that no dimension enters.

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
    return COSINE_SCALE * products / (lengths * own).clamp(min=TINY).sqrt()
