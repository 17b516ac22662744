"""Matrix products and attention, in the forms that are quickest on a CPU."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_KEY_STEP = 16  # the CPU kernels are compiled for each shape, so few shapes are used
_LONGEST_PLAIN = 800  # frames, beyond which a window's scores no longer fit a CPU's cache
_LARGE_PRODUCT = 3e8  # multiplications, which repay compiling a kernel


def row_products(first: Tensor, second: Tensor) -> Tensor:
    """`first @ second.mT`. Large ones go to oneDNN, as torch's default, MKL, runs at half speed on AMD."""
    plain = all(x.ndim == 2 and x.is_cpu and not x.requires_grad for x in (first, second))
    large = first.dtype == torch.float32 and first.numel() * len(second) > _LARGE_PRODUCT
    if plain and large and torch.backends.mkl.is_available():
        return torch.ops.mkldnn._linear_pointwise(first, second.contiguous(), None, "none", [], "")
    return first @ second.mT


def _frozen_on_cpu(weight: Tensor) -> bool:
    return weight.device.type == "cpu" and weight.dtype == torch.bfloat16 and not weight.requires_grad


class Dense:
    """A linear layer; on a CPU with bf16, its weights are reordered once and the GELU is fused."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool = False) -> None:
        self.fused = _frozen_on_cpu(weight)
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, 1024) if self.fused else weight
        self.bias, self.gelu = bias, gelu

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.bias.dtype)
        if self.fused:
            after, variant = ("gelu", "none") if self.gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, after, [], variant)
        x = functional.linear(x, self.weight, self.bias)
        return functional.gelu(x) if self.gelu else x


def attend(qkv: Tensor, lengths: list[int]) -> Tensor:
    """Attention within each window. Shapes: (frames, 3, heads, size) -> (frames, heads * size)."""
    frames, _, heads, size = qkv.shape
    if not _frozen_on_cpu(qkv):
        windows = (window[None].permute(2, 0, 3, 1, 4) for window in qkv.split(lengths))
        parts = [functional.scaled_dot_product_attention(*window)[0].transpose(0, 1) for window in windows]
        return torch.cat(parts).flatten(1)
    there, back, groups = _layout(tuple(lengths), heads)
    padded = qkv.view(-1, size).index_select(0, there).view(3, -1, size)
    for span, rows, mask in groups:
        queries, keys, values = padded[:, span].unflatten(1, (-1, rows))
        if rows <= _LONGEST_PLAIN:
            scores = torch.baddbmm(mask, queries, keys.mT, alpha=size**-0.5)
            torch.bmm(scores.float().softmax(-1).bfloat16(), values, out=queries)  # quicker than in bf16
        else:
            mixed = functional.scaled_dot_product_attention(
                queries[None], keys[None], values[None], mask[None]
            )
            queries.copy_(mixed[0])
    return padded[0].index_select(0, back).view(frames, -1)


@lru_cache(32)
def _layout(lengths: tuple[int, ...], heads: int) -> tuple[Tensor, Tensor, list[tuple[slice, int, Tensor]]]:
    """Windows padded to a multiple of `_KEY_STEP` rows, and those of one size side by side, head by head.

    Returns where each padded row comes from, where each frame's heads went, and each size's rows and mask.
    """
    counts = np.array(lengths)
    starts, sizes = counts.cumsum() - counts, counts + -counts % _KEY_STEP
    there, back, groups, first = [], np.empty((counts.sum(), heads), np.int64), [], 0
    for rows in np.unique(sizes).tolist():
        members = sizes == rows
        steps, ends = np.arange(rows), counts[members, None]
        frames, real = starts[members, None] + np.minimum(steps, ends - 1), steps < ends
        there.append((3 * heads * frames[:, None] + np.arange(heads)[:, None]).ravel())
        places = first + np.arange(len(there[-1])).reshape(-1, heads, rows)
        back[frames[real]] = places.transpose(0, 2, 1)[real]
        mask = np.where(real[:, None], 0, -np.inf).repeat(heads, axis=0)
        groups.append((slice(first, first := first + places.size), rows, torch.from_numpy(mask).bfloat16()))
    sources = np.concatenate(there) + heads * np.arange(3)[:, None]
    return torch.from_numpy(sources.ravel()), torch.from_numpy(back.ravel()), groups
