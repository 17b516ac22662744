"""A clip's audio to one embedding for each layer."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import loud_span
from protovox.audio.spectra import power_spectrogram
from protovox.encoders.base import FrameEncoder, Frames
from protovox.errors import InputError

# How clips are pooled, by whether noisy pauses are trimmed. It is in the cache key: change it with this file.
RECIPES = {
    True: "trim to speech, level 0.05, mean and deviation",
    False: "trim 35 dB, level 0.05, mean and deviation",  # as in models and embeddings of format version 1
}
_SPECTRUM_WEIGHT = 0.2  # makes it vary about as much as one of Whisper's layers
BATCH_SAMPLES = 24 * RATE  # longer batches are no faster, and leave a core idle at the end
_MOST_SAMPLES, _MOST_GPU_SAMPLES = 2 * BATCH_SAMPLES, 10 * BATCH_SAMPLES  # in one call of an encoder
_shrunk: WeakKeyDictionary[FrameEncoder, int] = WeakKeyDictionary()  # the same, once memory has run out


def prepare(samples: Waveform) -> Waveform:
    """Trim the silence at the clip's ends and fix its level, so that neither affects its embedding.

    Noisy pauses are removed before a clip reaches an encoder, unless a stored model was fitted with them.
    """
    return at_level(samples[loud_span(samples)])


def at_level(samples: Waveform) -> Waveform:
    """Remove the offset, and scale the audio to a standard deviation of 0.05."""
    samples = samples - samples.mean()
    return samples * np.float32(0.05 / max(samples.std(), 1e-12))


@torch.inference_mode()
def pool(encoder: FrameEncoder, clips: Sequence[Waveform]) -> NDArray[np.float32]:
    """Return the mean and standard deviation of each layer's normalised frames. Long clips run in windows.

    Shape: (clips, layers, 2 * width).
    """
    parts = [np.array_split(each, -(-len(each) // encoder.window_samples)) for each in map(prepare, clips)]
    owners = torch.tensor([row for row, windows in enumerate(parts) for _ in windows])
    sums = torch.zeros(len(clips), len(encoder.layers), 2, encoder.width, dtype=torch.float64)
    counts = torch.zeros(len(clips), 1, 1, 1)
    for batch, frames in in_batches(encoder, [window for windows in parts for window in windows]):
        lengths = torch.tensor(frames.lengths)
        counts.index_add_(0, owners[batch], lengths.view(-1, 1, 1, 1).float())
        totals = []
        for layer in frames.layers:
            normal = functional.layer_norm(layer, layer.shape[1:])
            totals += [_sums(normal, lengths), _sums(normal.square_(), lengths)]
        sums.index_add_(0, owners[batch], torch.stack(totals, 1).cpu().double().view(-1, *sums.shape[1:]))
    mean, square = (sums / counts).unbind(2)
    return torch.cat([mean, (square - mean**2).clamp(min=0).sqrt()], dim=2).float().numpy()


def _sums(frames: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """Add up each window's frames. MPS has `embedding_bag` only in recent versions of torch."""
    if frames.device.type == "mps":
        return torch.stack([window.sum(0) for window in frames.split(lengths.tolist())])
    rows, starts = torch.arange(len(frames), device=frames.device), lengths.cumsum(0) - lengths
    return functional.embedding_bag(rows, frames, starts.to(frames.device), mode="sum")


def in_batches(encoder: FrameEncoder, windows: Sequence[Waveform]) -> Iterator[tuple[slice, Frames]]:
    """Yield the frames of as many windows at a time as fit. Running out of memory halves that for good."""
    ends, first = np.cumsum([0, *map(len, windows)]), 0
    while first < len(windows):
        most = _shrunk.get(encoder, _MOST_SAMPLES if encoder.device.type == "cpu" else _MOST_GPU_SAMPLES)
        batch = slice(first, max(first + 1, int(np.searchsorted(ends, ends[first] + most, "right")) - 1))
        try:
            frames = encoder.frames(windows[batch])
        except RuntimeError as error:
            if not (isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)):
                raise
            if batch.stop == first + 1:
                raise InputError(
                    f"{encoder.device} lacks the memory for even one clip. Free some, or use --device cpu."
                ) from None
            _shrunk[encoder] = int(ends[batch.stop] - ends[first]) // 2
            continue
        yield batch, frames
        first = batch.stop


def fine_spectrum(samples: Waveform, width: int) -> NDArray[np.float32]:
    """Return the mean and deviation of the log spectrum in bands of 16 Hz, much finer than mel bands."""
    logs = np.log(power_spectrogram(prepare(samples), 1024, 256)[:, :512] + np.float32(1e-4))
    bands = np.linspace(0, 511, width)
    moments = [np.interp(bands, np.arange(512), moment) for moment in (logs.mean(0), logs.std(0))]
    return _SPECTRUM_WEIGHT * np.concatenate(moments, dtype=np.float32)
