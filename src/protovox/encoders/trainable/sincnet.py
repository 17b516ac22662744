"""SincNet (Ravanelli and Bengio 2018): learned band-pass filters on the waveform, two numbers for each."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.encoders.trainable.sequence import SequenceEncoder, Sequences

FILTERS, TAPS, LEAST_HZ = 80, 251, 50.0
_HOP = 64  # samples
_CHANNELS, _KERNEL, _POOLING = 60, 5, 3
_UNIT_HZ = 100.0  # of the parameters: Adam moves each by about its learning rate at a step
_FLOOR = 1e-9


class SincFilters(nn.Module):
    """Each filter is a Hamming-windowed difference of two sinc functions. They start mel-spaced."""

    def __init__(self) -> None:
        super().__init__()
        mels = np.linspace(np.log1p(30 / 700), np.log1p((RATE / 2 - 2 * LEAST_HZ) / 700), FILTERS + 1)
        edges = torch.tensor(700 * np.expm1(mels) / _UNIT_HZ, dtype=torch.float32)
        self.low, self.band = nn.Parameter(edges[:-1].clone()), nn.Parameter(edges.diff())

    def edges_hz(self) -> tuple[Tensor, Tensor]:
        """Return each filter's lower and upper cut-off."""
        low = (LEAST_HZ + _UNIT_HZ * self.low.abs()).clamp(max=RATE / 2 - LEAST_HZ)
        return low, (low + LEAST_HZ + _UNIT_HZ * self.band.abs()).clamp(max=RATE / 2)

    def forward(self) -> Tensor:
        """Return the filters, and the same a quarter of a cycle later. Shape: (2, FILTERS, TAPS)."""
        low, high = (edge.unsqueeze(1) / RATE for edge in self.edges_hz())
        times = torch.arange(TAPS, device=low.device) - TAPS // 2
        window = torch.hamming_window(TAPS, periodic=False, device=low.device)
        envelope = 2 * (high - low) * torch.sinc((high - low) * times) * window
        phase = torch.pi * (low + high) * times
        return envelope * torch.stack([phase.cos(), phase.sin()])


class ClipNorm(nn.Module):
    """This is layer norm over all of a clip's frames and channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))

    def forward(self, clips: Sequences) -> Tensor:
        """Normalise each clip's rows."""

        def clip_mean(values: Tensor) -> Tensor:
            return Sequences(values.mean(1, keepdim=True), clips.lengths).means()[clips.owners]

        centred = clips.rows - clip_mean(clips.rows)
        return torch.addcmul(self.bias, centred * (clip_mean(centred.square()) + 1e-5).rsqrt(), self.weight)


class SincNet(SequenceEncoder):
    """The filters and two convolutions are each followed by max-pooling, layer norm and a leaky ReLU.

    The original rectifies each band at every sample. This takes its log envelope every 4 ms, from the filter
    and its quadrature twin, for a small fraction of the arithmetic.
    """

    name: ClassVar[str] = "sincnet"
    width, window = 128, 5 * RATE

    def __init__(self) -> None:
        super().__init__()
        self.options = {}
        self.filters = SincFilters()
        self.convolutions = nn.ModuleList(nn.Linear(_KERNEL * n, _CHANNELS) for n in (FILTERS, _CHANNELS))
        self.norms = nn.ModuleList(map(ClipNorm, (FILTERS, _CHANNELS, _CHANNELS)))
        self.norm = nn.BatchNorm1d(_CHANNELS)
        self.output = nn.Linear(_CHANNELS, self.width)

    def rows(self, samples: Waveform) -> Tensor:
        """Return the waveform itself."""
        return torch.from_numpy(samples)

    def forward(self, clips: Sequences) -> Tensor:
        """Embed the clips. Shape: (clips, width)."""
        padded = (functional.pad(each, (TAPS // 2, TAPS // 2)) for each in clips.rows.split(clips.lengths))
        frames = [each.unfold(0, TAPS, _HOP) for each in padded]
        real, imaginary = (torch.cat(frames) @ self.filters().flatten(0, 1).T).square().chunk(2, 1)
        clips = Sequences((real + imaginary + _FLOOR).log(), list(map(len, frames)))
        for convolution, norm in zip([None, *self.convolutions], self.norms, strict=True):
            if convolution is not None:
                taps = clips.around(range(-(_KERNEL // 2), _KERNEL // 2 + 1)).rows
                clips = Sequences(convolution(taps.flatten(1)), clips.lengths)
            clips = clips.around(range(_POOLING), _POOLING)
            pooled = Sequences(clips.rows.amax(1), clips.lengths)
            clips = Sequences(functional.leaky_relu(norm(pooled), 0.2), clips.lengths)
        return self.output(Sequences(self.norm(clips.rows), clips.lengths).means())
