"""Matrix products, in the forms that are quickest on a CPU."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from protovox.encoders.int8 import Int8Dense

Linear = Callable[[Tensor], Tensor]

ROW_STEP = 16  # the CPU kernels are compiled for each number of rows, so few numbers are used
_LARGE_PRODUCT = 3e8  # multiplications, which repay compiling a kernel


def has_onednn_linear() -> bool:
    """Tell whether this torch has the private oneDNN operators. Without them, its public ones are used."""
    return all(hasattr(torch.ops.mkldnn, name) for name in ("_linear_pointwise", "_reorder_linear_weight"))


def row_products(first: Tensor, second: Tensor) -> Tensor:
    """Return `first @ second.mT`. Large products use oneDNN, as MKL runs at half speed on AMD."""
    plain = all(x.ndim == 2 and x.is_cpu and not x.requires_grad for x in (first, second))
    large = first.dtype == torch.float32 and first.numel() * len(second) > _LARGE_PRODUCT
    if plain and large and torch.backends.mkl.is_available() and has_onednn_linear():
        return torch.ops.mkldnn._linear_pointwise(first, second.contiguous(), None, "none", [], "")
    return first @ second.mT


def frozen_on_cpu(weight: Tensor) -> bool:
    """Tell whether the fast path for bf16 inference on a CPU applies to this tensor."""
    frozen = weight.is_cpu and weight.dtype == torch.bfloat16 and not weight.requires_grad
    return frozen and has_onednn_linear()


def linear(
    weight: Tensor, bias: Tensor, dtype: torch.dtype, gelu: bool = False, after_gelu: bool = False
) -> Linear:
    """Make a linear layer that multiplies in fp32, bf16 or int8. For `after_gelu`, see `Int8Dense`."""
    if dtype == torch.int8:
        return Int8Dense(weight, bias, gelu, after_gelu)
    return Dense(weight.to(dtype), bias.to(dtype), gelu)


class Dense:
    """This is a linear layer. On an x86 CPU, frozen weights are reordered once and the GELU is fused."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool = False) -> None:
        frozen = weight.is_cpu and not weight.requires_grad and has_onednn_linear()
        self.fused = frozen and (weight.dtype == torch.bfloat16 or torch.backends.mkl.is_available())
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, 1024) if self.fused else weight
        self.bias, self.gelu = bias, gelu

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.bias.dtype)
        if self.fused:
            after, variant = ("gelu", "none") if self.gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, after, [], variant)
        x = functional.linear(x, self.weight, self.bias)
        return functional.gelu(x) if self.gelu else x
