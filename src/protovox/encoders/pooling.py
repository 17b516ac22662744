"""A clip's audio to one vector for each layer."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.measures import speech_span
from protovox.encoders.base import FrameEncoder

RECIPE = "trim 35 dB, level 0.05, mean and deviation"  # part of the cache key: change it with this file
BATCH_SAMPLES = 10 * RATE  # about what keeps a batch's activations in a core's cache


def prepare(samples: Waveform) -> Waveform:
    """The clip without silence at its ends, and at a fixed level, so that neither affects its vector."""
    return at_level(samples[speech_span(samples)])


def at_level(samples: Waveform) -> Waveform:
    samples = samples - samples.mean()
    return samples * np.float32(0.05 / max(samples.std(), 1e-12))


@torch.inference_mode()
def pool(encoder: FrameEncoder, clips: Sequence[Waveform]) -> NDArray[np.float32]:
    """Mean and standard deviation of each layer's normalised frames. Long clips run in equal windows.

    Shape: (clips, layers, 2 * width).
    """
    windows = [
        (row, window)
        for row, speech in enumerate(map(prepare, clips))
        for window in np.array_split(speech, -(-len(speech) // encoder.window_samples))
    ]
    sums = torch.zeros(len(clips), len(encoder.layers), 2, encoder.width, dtype=torch.float64)
    counts = torch.zeros(len(clips), 1, 1, 1)
    per_batch = max(1, 4 * BATCH_SAMPLES // max(len(window) for _, window in windows))
    if sum(len(window) for _, window in windows) <= 4 * BATCH_SAMPLES:
        per_batch = len(windows)
    for first in range(0, len(windows), per_batch):
        rows, batch = zip(*windows[first : first + per_batch], strict=True)
        frames = encoder.frames(batch)
        owner = torch.tensor(rows).repeat_interleave(torch.tensor(frames.lengths))
        members = functional.one_hot(owner, len(clips)).T.float()  # (clips, frames)
        counts += members.sum(1).view_as(counts)
        members = members.to(encoder.device)
        for number, layer in enumerate(frames.layers):
            normal = functional.layer_norm(layer, layer.shape[1:])
            sums[:, number, 0] += (members @ normal).cpu()
            sums[:, number, 1] += (members @ normal.square_()).cpu()
    mean, square = (sums / counts).unbind(2)
    return torch.cat([mean, (square - mean**2).clamp(min=0).sqrt()], dim=2).float().numpy()
