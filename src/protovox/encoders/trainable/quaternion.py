"""A GRU of quaternion layers (Parcollet et al. 2019), which have a quarter of the weights.

A vector of quaternions holds all their real parts, then all i, all j and all k parts.
"""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.encoders.trainable.gru import Gru, GruLayer


def hamilton_matrix(weight: Tensor) -> Tensor:
    """Build the real matrix for which `x @ matrix` sums the Hamilton products weight * x, for each gate.

    Shapes: (4, ..., inputs, gates, outputs) -> (..., 4 * inputs, gates * 4 * outputs).
    """
    r, i, j, k = weight
    rows = (r, i, j, k), (-i, r, k, -j), (-j, -k, r, i), (-k, j, -i, r)
    return torch.cat([torch.cat(row, -1).flatten(-2) for row in rows], -2)


def polar_weights(shape: tuple[int, ...], deviation: float) -> Tensor:
    """Draw quaternions with a chi-distributed length (4 degrees), any angle and any axis: (4, *shape)."""
    length = deviation * torch.randn(4, *shape).norm(dim=0)
    angle = torch.empty(shape).uniform_(-math.pi, math.pi)
    axis = functional.normalize(torch.randn(3, *shape), dim=0)
    return length * torch.cat([angle.cos().unsqueeze(0), angle.sin() * axis])


class QuaternionLayer(GruLayer):
    """This GRU layer multiplies by Hamilton products."""

    def weight(self, inputs: int, units: int) -> nn.Parameter:
        """Initialise with Glorot's variance, with the fans counted in quaternions."""
        fans = inputs // 4, units // 4
        return nn.Parameter(polar_weights((2, fans[0], 3, fans[1]), (2 * sum(fans)) ** -0.5))

    def matrix(self, weight: Tensor) -> Tensor:
        """Turn the quaternion weights into a real matrix."""
        return hamilton_matrix(weight)

    def joined(self, onwards: Tensor, backwards: Tensor) -> Tensor:
        """Join the two directions part by part, so that the result holds quaternions again."""
        return torch.cat([each.unflatten(1, (4, -1)) for each in (onwards, backwards)], 2).flatten(1)


class QuaternionGru(Gru):
    """Each input quaternion is a coefficient with its first three derivatives."""

    name: ClassVar[str] = "quaternion"
    layer = QuaternionLayer
    derivatives, parts = 3, 4
