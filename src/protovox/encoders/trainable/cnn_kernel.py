"""The CNN's first block in training on a CPU, where its activations cost more to move than to compute.

The values and gradients are those of convolution, batch norm, ReLU and max-pooling. The norm's statistics
follow from moments of the images, so it is folded into the convolution. A few images at a time are then
convolved and pooled in the processor's cache, and only the pooled result is stored.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_PIXELS = 2**16  # that are worked on at once
_PATCH = 36  # 3 x 3 pixels of red, green, blue and a constant 1, which carries the bias
_BITS = {torch.bfloat16: torch.int16, torch.float16: torch.int16, torch.float32: torch.int32}


def patch_moments(levels: Tensor, colours: Tensor) -> Tensor:
    """Average the outer products of one image's patches. Shapes: (size, size), (256, 3) -> (36, 36)."""
    rows = _patches(_pixels(levels[None], colours), colours.dtype).view(len(levels), -1, _PATCH)
    with torch.autocast("cpu", enabled=False):
        return (rows.mT @ rows).sum(0) / levels.numel()


def first_block(layers: Any, levels: Tensor, colours: Tensor, moments: Tensor) -> Tensor:
    """Apply a block with 2 x 2 pooling to the coloured `levels`, whose `patch_moments` are given."""
    weight = functional.pad(layers.convolution.weight.permute(0, 2, 3, 1), (0, 1)).flatten(1).double()
    products = moments.double().mean(0).view(_PATCH, _PATCH)
    mean = weight @ products[-1]
    variance = (weight @ products * weight).sum(1) - mean**2
    norm, mean, variance, count = layers.norm, mean.float(), variance.float(), levels.numel()
    norm.running_mean.lerp_(mean.detach(), norm.momentum)
    norm.running_var.lerp_(variance.detach() * count / (count - 1), norm.momentum)
    scale = norm.weight * (variance.clamp(min=0) + norm.eps).rsqrt()
    shift = norm.bias - mean * scale
    folded = weight.float() * scale[:, None] + functional.pad(shift[:, None], (_PATCH - 1, 0))
    return _ConvolveRectifyPool.apply(_pixels(levels, colours), folded, colours.dtype)


class _ConvolveRectifyPool(torch.autograd.Function):
    """The first block, as one matrix product for each of the four places of a pooling window.

    Positive floats are ordered as their bits are, so comparisons and masks run on integers, which is faster.
    """

    @staticmethod
    def forward(context: Any, pixels: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
        shape = len(pixels), pixels.shape[1] // 2 - 1, pixels.shape[1] // 2 - 1, len(weight)
        pooled = torch.empty(shape, dtype=dtype)
        winners = torch.empty(shape, dtype=torch.int8)  # the place from 1, or 0 where the ReLU gives 0
        weight = weight.T.to(dtype).contiguous()
        for images, results, places in _lots(pixels, pooled, winners):
            best = results.flatten(0, 2).view(_BITS[dtype]).zero_()
            winner, flag = torch.zeros_like(best), torch.empty_like(best)
            for place, patches in enumerate(_patches(images, dtype), 1):
                bits = (patches @ weight).view(best.dtype)
                torch.maximum(winner, torch.gt(bits, best, out=flag).mul_(place), out=winner)
                torch.maximum(best, bits, out=best)
            places.flatten(0, 2).copy_(winner)
        context.save_for_backward(pixels, winners)
        return pooled.permute(0, 3, 1, 2)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        pixels, winners = context.saved_tensors
        dtype, of_weight = gradients[0].dtype, torch.zeros(_PATCH, winners.shape[-1])
        for images, of_results, places in _lots(pixels, gradients[0].permute(0, 2, 3, 1), winners):
            bits = of_results.flatten(0, 2).view(_BITS[dtype])
            winner, flag = places.flatten(0, 2).to(bits.dtype), torch.empty_like(bits)
            for place, patches in enumerate(_patches(images, dtype), 1):
                of_weight += patches.T @ torch.eq(winner, place, out=flag).mul_(bits).view(dtype)
        return None, of_weight.T, None


def _lots(pixels: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    step = max(1, _PIXELS // (pixels.shape[1] - 2) ** 2)
    return zip(*(each.split(step) for each in (pixels, *others)), strict=True)


def _pixels(levels: Tensor, colours: Tensor) -> Tensor:
    """The images in a black frame, each pixel packed as integers. Shape: (n, size + 2, size + 2, 1 or 2)."""
    table = functional.pad(functional.pad(colours, (0, 0, 0, 1)), (0, 1), value=1).view(torch.int64)
    framed = functional.pad(levels.int(), (1, 1, 1, 1), value=len(colours))
    return table.squeeze(1).index_select(0, framed.flatten()).view(*framed.shape, -1)


def _patches(pixels: Tensor, dtype: torch.dtype) -> Tensor:
    """For each place of a pooling window, the patch of each window. Shape: (4, windows, 36)."""
    return pixels.flatten().gather(0, _patch_index(pixels.shape)).view(dtype).view(4, -1, _PATCH)


@lru_cache(4)
def _patch_index(shape: torch.Size) -> Tensor:
    windows = torch.arange(shape.numel()).view(shape).unfold(1, 3, 1).unfold(2, 3, 1)
    return windows.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(2, 4, 0, 1, 3, 6, 7, 5).flatten()
