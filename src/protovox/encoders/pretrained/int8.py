"""Linear layers in 8-bit integers, which are 1.6 times as fast as fp32 on an x86 CPU without bf16."""

import torch
from torch import Tensor

from protovox.encoders.dense import Dense

_WEIGHT_RANGE = 63  # seven bits, since AVX2 adds pairs of products in 16 bits and would saturate with eight
_INPUT_RANGE, _INPUT_ZERO = 127, 128  # the kernel takes unsigned inputs
_TINY = 1e-12  # keeps the scale of a row of zeros positive


def in_int8(dense: Dense) -> Dense:
    """Return the layer in int8 where that is faster, and otherwise as it is."""
    plain = dense.weight.is_cpu and dense.weight.dtype == torch.float32 and not dense.fused
    supported = torch.backends.mkl.is_available() and hasattr(torch.ops.onednn, "qlinear_pointwise")
    return _Int8Dense(dense) if plain and supported else dense


class _Int8Dense(Dense):
    """Each row of the input has its own scale, so a result never depends on the rest of its batch."""

    def __init__(self, dense: Dense) -> None:
        self.bias, self.gelu, self.fused = dense.bias, dense.gelu, True
        self.scales = dense.weight.abs().amax(1) / _WEIGHT_RANGE + _TINY
        whole = (dense.weight / self.scales[:, None]).round_()
        self.offsets = -_INPUT_ZERO * whole.sum(1) * self.scales
        self.weight = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), [1024, whole.shape[1]])
        self.zeros = torch.zeros(len(whole), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        steps = x.abs().amax(1, keepdim=True) / _INPUT_RANGE + _TINY
        whole = torch.addcdiv(torch.tensor(_INPUT_ZERO + 0.5), x, steps).to(torch.uint8)
        weights = self.weight, self.scales, self.zeros, self.offsets
        x = torch.ops.onednn.qlinear_pointwise(whole, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], "")
        torch.addcmul(self.bias, x, steps, out=x)
        return torch.ops.aten.gelu_(x) if self.gelu else x
