"""A transformer's products, in the forms that are quickest on a CPU."""

import torch
from torch import Tensor
from torch.nn import functional

_KEY_STEP = 16  # the CPU kernels are compiled for each shape, so few shapes are used
_LONGEST_PLAIN = 800  # frames, beyond which a window's scores no longer fit a CPU's cache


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
    parts, start = [], 0
    for length in lengths:
        rows = length + -length % _KEY_STEP
        if _frozen_on_cpu(qkv) and rows <= _LONGEST_PLAIN:
            padded = qkv.new_empty(*qkv.shape[1:3], rows, qkv.shape[3])
            padded[:, :, :length], padded[:, :, length:] = qkv[start : start + length].permute(1, 2, 0, 3), 0
            queries, keys, values = padded
            scores = torch.bmm(queries.mul_(qkv.shape[3] ** -0.5), keys.mT)
            scores[..., length:] = -torch.inf
            mixed = torch.bmm(scores.softmax(-1), values)[:, :length]
        else:
            window = qkv[None, start : start + length].permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(*window)[0]
        parts.append(mixed.transpose(0, 1))
        start += length
    return torch.cat(parts).flatten(1)
