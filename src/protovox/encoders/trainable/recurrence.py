"""A gated recurrence over clips of different lengths, in both directions at once, without padding.

Torch's own GRU is slower to train on such batches on a CPU, and takes no other cell.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# The next state, from the projected input, the projected state, the state and an `extra`. Each unit may read
# only its own place in each gate. Shapes: (2, rows, gates * units) twice, (2, rows, units) twice.
Cell = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Packing:
    """Rows are packed by time: every clip's first frame, then every second one, the longest clip first."""

    sizes: list[int]  # the clips that each step has
    order: Tensor  # where each row is when the clips lie end to end
    mirror: Tensor  # the row that is as far from its clip's end as this one is from the start
    previous: Tensor  # the row before, counted from 1; 0 at a clip's start
    owners: Tensor

    @classmethod
    def of(cls, clip_lengths: list[int], device: torch.device) -> "Packing":
        """Work out the packing of clips with these lengths."""
        lengths = np.array(clip_lengths)
        longest_first = np.argsort(-lengths, stable=True)
        times, ranks = np.nonzero(np.arange(lengths.max())[:, None] < lengths[longest_first])
        owners, sizes = longest_first[ranks], np.bincount(times)
        firsts = sizes.cumsum() - sizes
        order = (lengths.cumsum() - lengths)[owners] + times
        mirror = firsts[lengths[owners] - 1 - times] + ranks
        previous = np.where(times > 0, firsts[times - 1] + ranks + 1, 0)
        indices = (torch.from_numpy(each).to(device) for each in (order, mirror, previous, owners))
        return cls(sizes.tolist(), *indices)


class Recurrence(torch.autograd.Function):
    """`apply(cell, packing, inputs, weight, extra)` gives every state. The first one follows from zeros.

    A cell works unit by unit, so its slopes at all steps come from one pass over all rows. That leaves three
    operations for each step of the backward loop.
    Shapes: (2, rows, gates * units), (2, units, gates * units), (2, rows, units) -> (2, rows, units).
    """

    @staticmethod
    def forward(
        ctx: Any, cell: Cell, packing: Packing, inputs: Tensor, weight: Tensor, extra: Tensor
    ) -> Tensor:
        """Step through time."""
        state, steps = inputs.new_zeros(2, packing.sizes[0], weight.shape[1]), []
        for now, its_extra in zip(inputs.split(packing.sizes, 1), extra.split(packing.sizes, 1), strict=True):
            state = state[:, : now.shape[1]]
            steps.append(state := cell(now, torch.bmm(state, weight), state, its_extra))
        states = torch.cat(steps, 1)
        ctx.cell, ctx.packing = cell, packing
        ctx.save_for_backward(inputs, weight, extra, states)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        """Propagate the gradients back through time."""
        inputs, weight, extra, states = ctx.saved_tensors
        sizes, units = ctx.packing.sizes, weight.shape[1]
        before = functional.pad(states.detach(), (0, 0, 1, 0)).index_select(1, ctx.packing.previous)
        arguments = [each.detach().requires_grad_() for each in (inputs, before @ weight, before, extra)]
        with torch.enable_grad():
            slopes = torch.autograd.grad(ctx.cell(*arguments).sum(), arguments)
        by_input, by_projection = (slope.unflatten(2, (-1, units)) for slope in slopes[:2])
        by_projection = by_projection.clone()
        total = gradients[0].clone(memory_format=torch.contiguous_format)
        totals, projections, directs = (each.split(sizes, 1) for each in (total, by_projection, slopes[2]))
        transposed = weight.mT.contiguous()
        for step in range(len(sizes) - 1, 0, -1):
            through = torch.bmm(projections[step].mul_(totals[step].unsqueeze(2)).flatten(2), transposed)
            totals[step - 1][:, : sizes[step]].add_(through).addcmul_(totals[step], directs[step])
        of_weight = before.mT @ by_projection.flatten(2)  # the first step's rows meet zeros
        of_extra = slopes[3] * total if ctx.needs_input_grad[4] else None
        return None, None, (by_input * total.unsqueeze(2)).flatten(2), of_weight, of_extra
