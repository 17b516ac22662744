"""The CNN's blocks in training on a CPU, where moving large activations costs more than computing them.

The values and gradients are those of convolution, batch norm, ReLU and max-pooling. Three things save time:
a few images go through all of a block's steps while they are in the cache; pooling comes before the norm and
the ReLU, which are monotonic; and the first norm's statistics follow from moments of the images themselves.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.encoders.trainable.cnn_workspace import empty, summed

_PATCH = 36  # 3 x 3 pixels of red, green, blue and a constant 1, which carries the bias
_BITS = {torch.bfloat16: torch.int16, torch.float16: torch.int16, torch.float32: torch.int32}


def patch_moments(levels: Tensor, colours: Tensor) -> Tensor:
    """The mean outer product of one image's patches. Shapes: (size, size), (256, 3) -> (36, 36)."""
    rows = _patches(_pixels(levels[None], colours), colours.dtype).view(len(levels), -1, _PATCH)
    with torch.autocast("cpu", enabled=False):
        return (rows.mT @ rows).sum(0) / levels.numel()


def first_block(layers: Any, levels: Tensor, colours: Tensor, moments: Tensor) -> Tensor:
    """A block with 2 x 2 pooling on the coloured `levels`, whose `patch_moments` are given."""
    weight = functional.pad(layers.convolution.weight.permute(0, 2, 3, 1), (0, 1)).flatten(1).double()
    products = moments.double().mean(0).view(_PATCH, _PATCH)
    mean = weight @ products[-1]
    variance = (weight @ products * weight).sum(1) - mean**2
    scale, shift = _affine(layers.norm, mean.float(), variance.float(), levels.numel())
    folded = weight.float() * scale[:, None] + functional.pad(shift[:, None], (_PATCH - 1, 0))
    return _ConvolveRectifyPool.apply(_pixels(levels, colours), folded, colours.dtype)


def block(layers: Any, images: Tensor) -> Tensor:
    """Any later block. Under a negative scale the minimum wins the pooling, so that filter is negated."""
    sign = torch.where(layers.norm.weight < 0, -1.0, 1.0)
    weight = layers.convolution.weight * sign.view(-1, 1, 1, 1)
    pooled, mean, variance = _ConvolvePool.apply(images, weight, layers.pooling)
    scale, shift = _affine(layers.norm, mean * sign, variance, images[:, 0].numel())
    return _ScaleRectify.apply(pooled, scale * sign, shift)


def _affine(norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The norm as a scale and a shift for each channel; its running statistics are updated."""
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum
    norm.running_mean.lerp_(mean.detach(), norm.momentum)
    norm.running_var.lerp_(variance.detach() * count / (count - 1), norm.momentum)
    scale = norm.weight * (variance.clamp(min=0) + norm.eps).rsqrt()
    return scale, norm.bias - mean * scale


def _scaled(images: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """`images * scale + shift` for each channel, in one pass."""
    zeros = torch.zeros(len(scale))
    return functional.batch_norm(images, zeros, zeros + 0.5, scale, shift, eps=0.5)


class _ConvolvePool(torch.autograd.Function):
    """The pooled convolution, and each channel's mean and variance before the pooling."""

    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, pooling: int) -> tuple[Tensor, Tensor, Tensor]:
        count, _, size, _ = images.shape
        weight = weight.to(images.dtype).contiguous(memory_format=torch.channels_last)
        full = empty(count, size, len(weight), images.dtype)
        pooled = empty(count, size // pooling, len(weight), images.dtype)

        def work(part: slice) -> Tensor:
            full[part] = convolved = functional.conv2d(images[part], weight, padding=1)
            pooled[part] = functional.max_pool2d(convolved, pooling)
            mean, variance = torch.batch_norm_update_stats(convolved, None, None, 0.0)
            return len(convolved) * torch.stack([mean.double(), variance + mean.double() ** 2])

        mean, square = summed(work, count, size) / count
        context.pooling = pooling
        context.save_for_backward(images, weight, full, mean.float())
        return pooled, mean.float(), (square - mean**2).float()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        images, weight, full, mean = context.saved_tensors
        of_pooled, of_mean, of_variance = gradients
        count, _, size, _ = images.shape
        scale = 2 * of_variance / (count * size**2)
        shift = of_mean / (count * size**2) - scale * mean
        of_images = full if full.shape == images.shape else torch.empty_like(images)

        def work(part: slice) -> Tensor:
            _, places = functional.max_pool2d(full[part], context.pooling, return_indices=True)
            of_full = _scaled(full[part], scale, shift)
            of_full += functional.max_unpool2d(of_pooled[part], places, context.pooling)
            of_images[part], of_weight, _ = torch.ops.aten.convolution_backward(
                of_full, images[part], weight, None, [1], [1], [1], False, [0], 1, [True, True, False]
            )
            return of_weight.float()

        return of_images, summed(work, count, size), None


class _ScaleRectify(torch.autograd.Function):
    """`relu(images * scale + shift)`. The images' gradient takes their place in memory."""

    @staticmethod
    def forward(context: Any, images: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        count, channels, size, _ = images.shape
        result = empty(count, size, channels, images.dtype)

        def work(part: slice) -> int:
            torch.clamp(_scaled(images[part], scale, shift), min=0, out=result[part])
            return 0

        summed(work, count, size)
        context.save_for_backward(images, scale, result)
        return result

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        images, scale, result = context.saved_tensors
        zeros = torch.zeros(len(scale))

        def work(part: slice) -> Tensor:
            active = torch.ops.aten.threshold_backward(gradients[0][part], result[part], 0)
            images[part], *sums = torch.ops.aten.native_batch_norm_backward(
                active, images[part], scale, zeros, zeros + 0.5, None, None, False, 0.5, [True] * 3
            )
            return torch.stack(sums)

        return images, *summed(work, len(images), images.shape[-1])


class _ConvolveRectifyPool(torch.autograd.Function):
    """The first block, as one matrix product for each of the four places of a pooling window.

    Positive floats are ordered as their bits are, so comparisons and masks run on integers, which is faster.
    """

    @staticmethod
    def forward(context: Any, pixels: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
        count, size = len(pixels), pixels.shape[1] - 2
        pooled = empty(count, size // 2, len(weight), dtype)
        winners = empty(count, size // 2, len(weight), torch.int8)  # the place from 1, or 0 for the ReLU's 0
        weight = weight.T.to(dtype).contiguous()

        def work(part: slice) -> int:
            best = _rows(pooled[part]).view(_BITS[dtype]).zero_()
            winner, flag = torch.zeros_like(best), torch.empty_like(best)
            for place, patches in enumerate(_patches(pixels[part], dtype), 1):
                bits = (patches @ weight).view(best.dtype)
                torch.maximum(winner, torch.gt(bits, best, out=flag).mul_(place), out=winner)
                torch.maximum(best, bits, out=best)
            _rows(winners[part]).copy_(winner)
            return 0

        summed(work, count, size)
        context.save_for_backward(pixels, winners)
        return pooled

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        pixels, winners = context.saved_tensors
        dtype = gradients[0].dtype

        def work(part: slice) -> Tensor:
            bits = _rows(gradients[0][part]).view(_BITS[dtype])
            winner, flag = _rows(winners[part]).to(bits.dtype), torch.empty_like(bits)
            of_weight = torch.zeros(_PATCH, winners.shape[1])
            for place, patches in enumerate(_patches(pixels[part], dtype), 1):
                of_weight += patches.T @ torch.eq(winner, place, out=flag).mul_(bits).view(dtype)
            return of_weight

        return None, summed(work, len(pixels), pixels.shape[1] - 2).T, None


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


def _rows(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).flatten(0, 2)
