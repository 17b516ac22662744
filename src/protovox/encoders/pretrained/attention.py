"""Attention within each of several windows that lie end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from protovox.encoders.dense import frozen_on_cpu

_KEY_STEP = 16  # the CPU kernels are compiled for each shape, so few shapes are used
_LONGEST_PLAIN = 800  # frames, beyond which a window's scores no longer fit a CPU's cache


@dataclass(frozen=True)
class Windows:
    """Made once for a batch, and used by all layers."""

    lengths: list[int]
    heads: int
    log_weights: Tensor | None = None  # (frames,): added to the score of each frame as a key

    def attend(self, qkv: Tensor) -> Tensor:
        """Shapes: (frames, 3 * width) -> (frames, width)."""
        qkv = qkv.view(len(qkv), 3, self.heads, -1)
        if frozen_on_cpu(qkv) and self.log_weights is None:
            return self._by_size(qkv)
        windows = (window[None].permute(2, 0, 3, 1, 4) for window in qkv.split(self.lengths))
        masks: Sequence[Tensor | None] = [None] * len(self.lengths)
        if self.log_weights is not None:
            masks = self.log_weights.to(qkv)[None, None, None].split(self.lengths, 3)
        parts = [
            scaled_dot_product_attention(queries, keys, values, mask)[0].transpose(0, 1)
            for (queries, keys, values), mask in zip(windows, masks, strict=True)
        ]
        return torch.cat(parts).flatten(1)

    def _by_size(self, qkv: Tensor) -> Tensor:
        size, (there, back, groups) = qkv.shape[-1], self._layout
        padded = qkv.view(-1, size).index_select(0, there).view(3, -1, size)
        for span, rows, mask in groups:
            queries, keys, values = padded[:, span].unflatten(1, (-1, rows))
            if rows <= _LONGEST_PLAIN:
                scores = torch.baddbmm(mask, queries, keys.mT, alpha=size**-0.5)
                torch.bmm(scores.float().softmax(-1).bfloat16(), values, out=queries)  # quicker than in bf16
            else:
                mixed = scaled_dot_product_attention(queries[None], keys[None], values[None], mask[None])
                queries.copy_(mixed[0])
        return padded[0].index_select(0, back).view(len(qkv), -1)

    @cached_property
    def _layout(self) -> tuple[Tensor, Tensor, list[tuple[slice, int, Tensor]]]:
        """Windows padded to a multiple of `_KEY_STEP` rows, and those of one size side by side, head by head.

        Where each padded row comes from, where each frame's heads went, and each size's rows and mask.
        """
        counts, heads = np.array(self.lengths), self.heads
        starts, sizes = counts.cumsum() - counts, counts + -counts % _KEY_STEP
        there, back, groups, first = [], np.empty((counts.sum(), heads), np.int64), [], 0
        for rows in np.unique(sizes).tolist():
            members = sizes == rows
            steps, ends = np.arange(rows), counts[members, None]
            frames, real = starts[members, None] + np.minimum(steps, ends - 1), steps < ends
            there.append((3 * heads * frames[:, None] + np.arange(heads)[:, None]).ravel())
            places = first + np.arange(len(there[-1])).reshape(-1, heads, rows)
            back[frames[real]] = places.transpose(0, 2, 1)[real]
            mask = torch.from_numpy(np.where(real[:, None], 0, -np.inf).repeat(heads, axis=0)).bfloat16()
            groups.append((slice(first, first + places.size), rows, mask))
            first += places.size
        sources = np.concatenate(there) + heads * np.arange(3)[:, None]
        return torch.from_numpy(sources.ravel()), torch.from_numpy(back.ravel()), groups
