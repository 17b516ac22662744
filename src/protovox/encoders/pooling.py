"""A clip's audio to one vector for each layer."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.measures import speech_span
from protovox.encoders.base import FrameEncoder, Frames
from protovox.errors import InputError

RECIPE = "trim 35 dB, level 0.05, mean and deviation"  # part of the cache key: change it with this file
BATCH_SAMPLES = 10 * RATE  # about what keeps a batch's activations in a core's cache
_MOST_SAMPLES = {"cpu": 4 * BATCH_SAMPLES, "cuda": 24 * BATCH_SAMPLES}  # in one call of an encoder
_shrunk: WeakKeyDictionary[FrameEncoder, int] = WeakKeyDictionary()  # the same, once memory has run out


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
    parts = [np.array_split(each, -(-len(each) // encoder.window_samples)) for each in map(prepare, clips)]
    owners = torch.tensor([row for row, windows in enumerate(parts) for _ in windows])
    sums = torch.zeros(len(clips), len(encoder.layers), 2, encoder.width, dtype=torch.float64)
    counts = torch.zeros(len(clips), 1, 1, 1)
    for batch, frames in in_batches(encoder, [window for windows in parts for window in windows]):
        owner = owners[batch].repeat_interleave(torch.tensor(frames.lengths))
        members = functional.one_hot(owner, len(clips)).T.float()  # (clips, frames)
        counts += members.sum(1).view_as(counts)
        members = members.to(encoder.device)
        for number, layer in enumerate(frames.layers):
            normal = functional.layer_norm(layer, layer.shape[1:])
            sums[:, number, 0] += (members @ normal).cpu()
            sums[:, number, 1] += (members @ normal.square_()).cpu()
    mean, square = (sums / counts).unbind(2)
    return torch.cat([mean, (square - mean**2).clamp(min=0).sqrt()], dim=2).float().numpy()


def in_batches(encoder: FrameEncoder, windows: Sequence[Waveform]) -> Iterator[tuple[slice, Frames]]:
    """The frames of as many windows at a time as fit. Running out of memory halves that from then on."""
    ends, first = np.cumsum([0, *map(len, windows)]), 0
    while first < len(windows):
        most = _shrunk.get(encoder, _MOST_SAMPLES[encoder.device.type])
        batch = slice(first, max(first + 1, int(np.searchsorted(ends, ends[first] + most, "right")) - 1))
        try:
            frames = encoder.frames(windows[batch])
        except torch.OutOfMemoryError:
            if batch.stop == first + 1:
                raise InputError(
                    f"{encoder.device} lacks the memory for even one clip. Free some, or use --device cpu."
                ) from None
            _shrunk[encoder] = int(ends[batch.stop] - ends[first]) // 2
            continue
        yield batch, frames
        first = batch.stop
