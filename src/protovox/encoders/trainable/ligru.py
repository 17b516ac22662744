"""The light GRU of Ravanelli et al. (2018): no reset gate, a ReLU candidate, and batch norm on the inputs."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.encoders.trainable.gru import DROPOUT, Gru, both_ways
from protovox.encoders.trainable.recurrence import Packing, Recurrence


def ligru_step(inputs: Tensor, projected: Tensor, state: Tensor, mask: Tensor) -> Tensor:
    """Compute the next state, with the dropout `mask` on the candidate."""
    update, candidate = (inputs + projected).chunk(2, 2)
    return (candidate.relu() * mask).lerp(state, update.sigmoid())


class LigruLayer(nn.Module):
    """This is both directions of one layer. A clip's candidates keep one dropout mask across time."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.input_weight = nn.Parameter(torch.empty(2, inputs, 2 * units).uniform_(-1, 1) / inputs**0.5)
        self.norms = nn.ModuleList(nn.BatchNorm1d(2 * units) for _ in range(2))
        blocks = [torch.cat([nn.init.orthogonal_(torch.empty(units, units)) for _ in "zh"], 1) for _ in "<>"]
        self.state_weight = nn.Parameter(torch.stack(blocks))

    def forward(self, frames: Tensor, packing: Packing) -> Tensor:
        """Run the layer over packed frames."""
        projected = both_ways(frames, packing) @ self.input_weight
        inputs = torch.stack([norm(each) for norm, each in zip(self.norms, projected, strict=True)])
        ones = frames.new_ones(2, packing.sizes[0], self.state_weight.shape[1])
        mask = functional.dropout(ones, DROPOUT, self.training).index_select(1, packing.owners)
        onwards, backwards = Recurrence.apply(ligru_step, packing, inputs, self.state_weight, mask)
        return torch.cat([onwards, backwards.index_select(0, packing.mirror)], 1)


class Ligru(Gru):
    """This is `Gru` with light GRU layers."""

    name: ClassVar[str] = "ligru"
    layer = LigruLayer
