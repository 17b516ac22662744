"""The generator and the critic. Signals are (batch, time, channels) throughout."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

SAMPLES = 16_384  # of one chunk: just over a second
LATENTS = 100
SHUFFLE = 2  # the largest phase shift
_KERNEL, _STRIDE, _FRAMES, _SLOPE = 25, 4, 16, 0.2
_GAIN_PACE = 20  # gains are near 1 and weights near 0.05, but Adam moves both equally far


class Strided(nn.Module):
    """A convolution of 25 taps and stride 4 with "same" padding, or its transpose.

    Four neighbouring samples are viewed as channels, which makes it 7 taps at stride 1. The sums are the
    same, but the gradients come two to five times faster.
    """

    def __init__(self, fine: int, coarse: int, transposed: bool = False) -> None:
        """`fine` and `coarse` are the channels at the higher and at the lower sample rate."""
        super().__init__()
        self.transposed = transposed
        bound = (6 / (_KERNEL * (fine + coarse))) ** 0.5
        self.weight = nn.Parameter(torch.empty(coarse, _KERNEL, fine).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(fine if transposed else coarse))

    def forward(self, signal: Tensor, biased: bool = True) -> Tensor:
        """Convolve the signal, which makes it 4 times shorter or, if transposed, 4 times longer."""
        coarse, _, fine = self.weight.shape
        taps = functional.pad(self.weight.to(signal.dtype), (0, 0, 2, 1))
        taps = taps.view(coarse, 1, -1, _STRIDE * fine).permute(0, 3, 1, 2)
        bias = self.bias.to(signal.dtype) if biased else None
        image = signal.reshape(len(signal), 1, -1, coarse if self.transposed else _STRIDE * fine)
        if self.transposed:
            bias = None if bias is None else bias.repeat(_STRIDE)
            image = functional.conv_transpose2d(image.permute(0, 3, 1, 2), taps, bias, padding=(0, 3))
        else:
            image = functional.conv2d(image.permute(0, 3, 1, 2), taps, bias, padding=(0, 3))
        return image.permute(0, 2, 3, 1).reshape(len(signal), -1, len(self.bias))


def phase_shuffle(signal: Tensor, shift: int) -> Tensor:
    """Move the signal later by `shift` frames, and fill the gap by reflection."""
    if shift > 0:
        return torch.cat([signal[:, 1 : shift + 1].flip(1), signal[:, :-shift]], 1)
    if shift < 0:
        return torch.cat([signal[:, -shift:], signal[:, shift - 1 : -1].flip(1)], 1)
    return signal


def _channels(width: int) -> list[tuple[int, int]]:
    return list(pairwise([1, width, 2 * width, 4 * width, 8 * width, 16 * width]))


def _weights(layers: nn.ModuleList) -> list[Tensor]:
    return [layer.get_parameter("weight").detach() for layer in layers]


class Generator(nn.Module):
    """Turns latents into waveforms. With several classes, each has its own gain for every channel."""

    def __init__(self, width: int, classes: int = 1, quick_start: bool = False) -> None:
        super().__init__()
        self.dense = nn.Linear(LATENTS, _FRAMES * 16 * width)
        nn.init.xavier_uniform_(self.dense.weight)
        nn.init.zeros_(self.dense.bias)
        sizes = _channels(width)[::-1]
        self.layers = nn.ModuleList(Strided(*size, transposed=True) for size in sizes)
        self.gains = nn.ParameterList(torch.zeros(classes, 1, size[1]) for size in sizes if classes > 1)
        if quick_start:
            self._start_quickly()

    @torch.no_grad()
    def _start_quickly(self) -> None:
        """Keep the latents audible from the first step: no biases, and weights that preserve variance.

        A constant that enters a transposed convolution leaves it as a tone. Under Glorot's initialisation
        the latents fade layer by layer, and a short training yields nothing but those tones.
        """
        self.dense.weight.normal_(0, 0.04)
        for weight in _weights(self.layers):
            weight.normal_(0, (2 * _STRIDE / _KERNEL / len(weight)) ** 0.5)
            weight -= weight.mean(0)  # cancels the mean of the ReLU before it
        _weights(self.layers)[-1].mul_(0.3)
        for part in (self.dense, *self.layers):
            part.bias.requires_grad_(False)

    def forward(self, latents: Tensor, labels: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """Generate a waveform of each label. Shapes: (batch, LATENTS), (batch,) -> (batch, SAMPLES)."""
        signal = self.dense(latents).view(len(latents), _FRAMES, -1).to(dtype)
        for number, layer in enumerate(self.layers):
            signal = signal.relu()
            if self.gains:
                signal = signal * (1 + _GAIN_PACE * self.gains[number][labels]).to(dtype)
            signal = layer(signal)
        return signal.squeeze(2).float().tanh()


class Critic(nn.Module):
    """Scores waveforms. With several classes, each adds a projection (Miyato and Koyama 2018)."""

    def __init__(self, width: int, classes: int = 1, quick_start: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Strided(*size) for size in _channels(width))
        for weight in _weights(self.layers) if quick_start else ():
            weight.mul_(1.5)  # so that the gradient's norm starts near 1
        # No bias: it would cancel in every loss.
        self.dense = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, _FRAMES * 16 * width)))
        self.projection = nn.Parameter(torch.zeros(classes, 16 * width)) if classes > 1 else None

    def forward(
        self, waves: Tensor, labels: Tensor, shifts: Sequence[int], dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the scores and each layer's output. Shapes: (batch, SAMPLES), (batch,), 4 -> (batch,)."""
        signal, outputs = waves.to(dtype), []
        for layer, shift in zip(self.layers, [*shifts, 0], strict=True):
            outputs.append(functional.leaky_relu_(layer(signal), _SLOPE))
            signal = phase_shuffle(outputs[-1], shift)
        return self._score(signal, labels), outputs

    def slope(self, steps: Tensor, labels: Tensor, shifts: Sequence[int], outputs: list[Tensor]) -> Tensor:
        """Return the scores' derivative along `steps`, at the waveforms that gave `outputs`.

        Between its kinks the critic is linear, so this is the same network without biases and with each
        unit held on the side of the kink where it was.
        """
        signal = steps.to(outputs[0].dtype)
        for layer, shift, output in zip(self.layers, [*shifts, 0], outputs, strict=True):
            signal = layer(signal, False)
            if hasattr(torch.ops.aten, "leaky_relu_backward"):  # not public, but one pass instead of three
                signal = torch.ops.aten.leaky_relu_backward(signal, output.detach(), _SLOPE, True)
            else:
                signal = torch.where(output > 0, signal, _SLOPE * signal)
            signal = phase_shuffle(signal, shift)
        return self._score(signal, labels)

    def _score(self, signal: Tensor, labels: Tensor) -> Tensor:
        weights = self.dense.view(_FRAMES, -1)
        if self.projection is not None:
            weights = weights + self.projection[labels].unsqueeze(1)
        return (signal.float() * weights).sum((1, 2))
