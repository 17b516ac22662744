"""Linear layers in 8-bit integers, which are twice as fast as fp32 on an x86 CPU, and more with VNNI.

They run on the oneDNN operators that torch's compiler and torchao use for int8. Nothing is calibrated.
"""

from functools import cache

import torch
from torch import Tensor

_TINY = 1e-12  # keeps the scale of a row of zeros positive
_LEAST_GELU = -0.17
_ZERO, _ZERO_AFTER_GELU = 128, 16  # the kernel takes unsigned inputs, and this one stands for 0
_ROUNDER = 2.0**23  # added to an fp32 number, it leaves the nearest integer in the lowest bits


class Int8Dense:
    """A frozen linear layer from fp32 to fp32, with a scale for each output and for each row of the input.

    So a result never depends on the rest of its batch. With `after_gelu`, the input must come from a GELU,
    which is hardly ever negative and so leaves more steps for the rest. That input is overwritten.
    """

    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool = False, after_gelu: bool = False) -> None:
        weight, self.bias, self.gelu, self.after_gelu = weight.float(), bias.float(), gelu, after_gelu
        # AVX2 adds the products of two neighbours in 16 bits, so their sum must fit the range too.
        pairs = weight[:, :-1:2] + weight[:, 1::2]
        self.scales = torch.maximum(_largest(weight), _largest(pairs)) / 127 + _TINY
        whole = (weight / self.scales[:, None]).round_()
        zero = _ZERO_AFTER_GELU if after_gelu else _ZERO
        self.offsets = -zero * whole.sum(1) * self.scales
        self.weight = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), [1024, whole.shape[1]])
        self.zeros = torch.zeros(len(whole), dtype=torch.long)
        self.rounder = torch.full(whole.shape[1:], _ROUNDER + zero, dtype=torch.float32)

    def __call__(self, x: Tensor) -> Tensor:
        if self.after_gelu:
            steps = x.amax(1).div_(255 - _ZERO_AFTER_GELU).clamp_(min=-_LEAST_GELU / _ZERO_AFTER_GELU)
        else:
            steps = _largest(x).div_(255 - _ZERO).add_(_TINY)
        steps = steps[:, None]
        rounded = torch.addcmul(self.rounder, x, steps.reciprocal(), out=x if self.after_gelu else None)
        whole = rounded.view(torch.int32).to(torch.uint8)  # several times as fast as a cast from fp32
        weights = self.weight, self.scales, self.zeros, self.offsets
        x = torch.ops.onednn.qlinear_pointwise(whole, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], "")
        torch.addcmul(self.bias, x, steps, out=x)
        return torch.ops.aten.gelu_(x) if self.gelu else x


@cache
def has_int8() -> bool:
    """Tell whether this is an x86 CPU on which torch's kernel runs, and is exact on the largest inputs."""
    if not (torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()):
        return False
    row = torch.tensor([127, 0, 127, -127, 0, 127, 64, 63], dtype=torch.float32).repeat(8)
    weight, x = torch.stack([row, -row]).repeat(16, 1), torch.ones(32, len(row), dtype=torch.float32)
    try:
        found = Int8Dense(weight, torch.zeros(len(weight)))(x)
    except (AttributeError, RuntimeError):
        return False
    return torch.allclose(found, weight.sum(1), rtol=1e-4)


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1), rows.amin(1).neg_())
