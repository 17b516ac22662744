"""The bidirectional GRU on MFCC of Roger et al. (2022), Table 5."""

from typing import ClassVar

import numpy as np
import scipy.fft
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from protovox.audio.clip import Waveform
from protovox.audio.spectra import mel_filters, power_spectrogram
from protovox.encoders.trainable.recurrence import Packing, Recurrence
from protovox.encoders.trainable.sequence import SequenceEncoder, Sequences

CEPSTRA, DROPOUT = 13, 0.2
BANDS, _FRAME, _HOP = 40, 400, 160
_FLOOR = np.float32(1e-8)  # 60 dB below white noise at the level that `prepare` sets


def mfcc(samples: Waveform, derivatives: int) -> NDArray[np.float32]:
    """Compute MFCC and their first few derivatives in time. Shape: (frames, 1 + derivatives, CEPSTRA)."""
    power = power_spectrogram(np.pad(samples, _FRAME // 2, mode="reflect"), _FRAME, _HOP)
    logs = np.log(power @ mel_filters(BANDS, _FRAME) + _FLOOR)
    orders = [scipy.fft.dct(logs, norm="ortho")[:, :CEPSTRA]]
    nearby = (np.arange(len(logs)) + np.arange(-2, 3)[:, None]).clip(0, len(logs) - 1)
    for _ in range(derivatives):  # the slope of a line through five frames
        frames = orders[-1][nearby]
        orders.append((2 * (frames[4] - frames[0]) + frames[3] - frames[1]) / 10)
    return np.stack(orders, axis=1)


def mfcc_reach(derivatives: int) -> int:
    """Return how far from a frame of `mfcc` the nearest plain frame is that shares no sample with it."""
    return 2 * derivatives + -(-_FRAME // _HOP)


def gru_step(inputs: Tensor, projected: Tensor, state: Tensor, bias: Tensor) -> Tensor:
    """Compute the next state. As in `torch.nn.GRU`, the reset gate scales the state's bias too."""
    sizes = [2 * state.shape[2], state.shape[2]]
    (gates, candidate), (own_gates, own) = inputs.split(sizes, 2), projected.split(sizes, 2)
    reset, update = (gates + own_gates).sigmoid_().chunk(2, 2)
    return torch.addcmul(candidate, reset, own + bias).tanh_().lerp(state, update)


class GruLayer(nn.Module):
    """This is both directions of one layer. Shapes, packed: (rows, inputs) -> (rows, 2 * units)."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.input_weight = self.weight(inputs, units)
        self.state_weight = self.weight(units, units)
        self.input_bias = nn.Parameter(torch.zeros(2, 1, 3 * units))
        self.state_bias = nn.Parameter(torch.zeros(2, 1, units))

    def weight(self, inputs: int, units: int) -> nn.Parameter:
        """Initialise the weights of the three gates in both directions."""
        return nn.Parameter(torch.empty(2, inputs, 3 * units).uniform_(-(units**-0.5), units**-0.5))

    def matrix(self, weight: Tensor) -> Tensor:
        """Turn the weights into a real matrix."""
        return weight

    def joined(self, onwards: Tensor, backwards: Tensor) -> Tensor:
        """Put the two directions' states side by side."""
        return torch.cat([onwards, backwards], 1)

    def forward(self, frames: Tensor, packing: Packing) -> Tensor:
        """Run the layer over packed frames."""
        inputs = torch.baddbmm(self.input_bias, both_ways(frames, packing), self.matrix(self.input_weight))
        bias = self.state_bias.expand(-1, len(frames), -1)
        onwards, backwards = Recurrence.apply(gru_step, packing, inputs, self.matrix(self.state_weight), bias)
        return self.joined(onwards, backwards.index_select(0, packing.mirror))


def both_ways(frames: Tensor, packing: Packing) -> Tensor:
    """Stack the packed frames and their reversal in time."""
    return torch.stack([frames, frames.index_select(0, packing.mirror)])


class Gru(SequenceEncoder):
    """Recurrent layers are followed by dropout, batch norm, the mean over time and a linear layer.

    This is the small size, which reads `stride` frames at a step, and trains with `noise` on its
    standardised input.
    """

    name: ClassVar[str] = "gru"
    layer: ClassVar[type[nn.Module]] = GruLayer
    derivatives = 2
    parts = 1  # of each number in a state
    width, window = 128, 500

    def __init__(self, layers: int = 2, units: int = 64, stride: int = 3, noise: float = 0.5) -> None:
        super().__init__()
        self.options = {"layers": layers, "units": units, "stride": stride, "noise": noise}
        self.stride, self.noise = stride, noise
        inputs = (1 + self.derivatives) * stride * CEPSTRA
        self.scaling = nn.BatchNorm1d(inputs, affine=False)
        self.layers = nn.ModuleList(self.layer(2 * units if n else inputs, units) for n in range(layers))
        self.norm = nn.BatchNorm1d(2 * units)
        self.output = nn.Linear(2 * units, self.width)

    def rows(self, samples: Waveform) -> Tensor:
        """Compute the MFCC and their derivatives."""
        return torch.from_numpy(mfcc(samples, self.derivatives))

    def forward(self, clips: Sequences) -> Tensor:
        """Embed the clips. Shape: (clips, width)."""
        return self.output(self.states(clips).means())

    def states(self, clips: Sequences) -> Sequences:
        """Return the last layer's normalised states, one for each `stride` frames."""
        clips = clips.around(range(self.stride), self.stride)
        packing = Packing.of(clips.lengths, clips.rows.device)
        frames = self.scaling(clips.rows.transpose(1, 2).flatten(1)).index_select(0, packing.order)
        if self.training and self.noise:
            frames = frames + self.noise * torch.randn_like(frames)
        for layer in self.layers:
            frames = functional.dropout(layer(frames, packing), DROPOUT, self.training)
        return Sequences(self.norm(frames).index_select(0, packing.order.argsort()), clips.lengths)


class PaperGru(Gru):
    """This GRU has the size of Table 5: five layers of 256, which read one frame at a step."""

    name: ClassVar[str] = "gru-paper"
    learning_rate = 1e-3

    def __init__(self, layers: int = 5, units: int = 256, stride: int = 1, noise: float = 0.0) -> None:
        super().__init__(layers, units, stride, noise)
