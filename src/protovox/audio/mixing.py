"""Turns samples of any type, scale and number of channels into one channel of floats."""

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import BadAudio
from protovox.audio.stream import Frames

_SILENT = 1e-4  # of the loudest channel's power
_CANCELLED = 0.1
_MOST_CHANNELS = 12  # of an array; features start at 13 cepstral coefficients
_LOUDEST_FLOAT = 64  # above this, floats hold integer sample values


def as_frames(samples: NDArray[np.generic]) -> Frames:
    """Turn an array in memory into floats of shape (frames, channels). Its longer axis is taken for time."""
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise BadAudio(f"not samples, but an array of {samples.dtype} with shape {samples.shape}")
    if samples.ndim == 2 and min(samples.shape) > _MOST_CHANNELS:
        raise BadAudio(f"its shape {samples.shape} is a spectrogram's; give a waveform, mixed to mono")
    frames = samples.astype(np.float32)
    if samples.dtype.kind in "iu" and samples.dtype.itemsize <= 2:
        frames = frames / 2 ** (8 * samples.dtype.itemsize - 1) - np.float32(samples.dtype.kind == "u")
    if frames.ndim == 1:
        return frames[:, None]
    return frames.T if frames.shape[0] < frames.shape[1] else frames


def to_mono(frames: Frames) -> NDArray[np.float32]:
    """Average the channels that carry sound, or take the loudest one if they cancel each other."""
    if frames.size == 0:
        raise BadAudio("empty: it holds no samples")
    peak = max(frames.max(), -frames.min())
    if not np.isfinite(peak):
        raise BadAudio("it holds non-finite samples (NaN or infinity)")
    if peak > 2**31:
        raise BadAudio(f"it holds samples as large as {peak:.0e}")
    if peak > _LOUDEST_FLOAT:
        frames = frames / next(2**bits for bits in (15, 23, 31) if peak <= 2**bits)
    channels = frames.T.copy()
    if len(channels) == 1:
        return channels[0]
    power = channels.var(axis=1)
    mono: NDArray[np.float32] = channels[power >= _SILENT * power.max()].mean(axis=0)
    return mono if mono.var() >= _CANCELLED * power.max() else channels[power.argmax()]
