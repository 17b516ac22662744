"""A recording of any length, read from front to back as windows of a few seconds that end in pauses."""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from protovox.audio.clip import RATE, BadAudio, Clip, Waveform, check_rate
from protovox.audio.decode import open_recording
from protovox.audio.mixing import to_mono

FRAME = RATE // 50  # samples in 20 ms, which is also a frame of Whisper

_BLOCK_SAMPLES = 2**20  # over all channels, read at once
_SHORTEST, _LONGEST = 200, 400  # frames of a window. Longer ones cost more, and found no more words.
_PAUSE_FRAMES = 7
_ABOVE_FLOOR = 10 ** (9 / 10)  # 9 dB
_AROUND_SOUND_FRAMES = 10


def blocks_of(clip: Clip) -> Iterator[Waveform]:
    """Yield the clip's samples piece by piece, as mono at 16 kHz. A fault is a `BadAudio`."""
    with open_recording(clip) as stream:
        check_rate(stream.rate)
        resampler = soxr.ResampleStream(stream.rate, RATE, 1)
        first = at = max(round((clip.start_s or 0) * stream.rate), 0)
        stop = sys.maxsize if clip.end_s is None else round(clip.end_s * stream.rate)
        size = _BLOCK_SAMPLES // stream.channels
        while at < stop and len(frames := stream.read(at, min(at + size, stop))):
            at += len(frames)
            mono = to_mono(frames if clip.channel is None else frames[:, [clip.channel]])
            yield mono if stream.rate == RATE else resampler.resample_chunk(mono)
        if at == first:
            raise BadAudio("a segment lies beyond its end" if first else "empty: it holds no samples")
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def windows_of(blocks: Iterable[Waveform]) -> Iterator[Waveform]:
    """Cut the audio into windows of whole frames, each at its quietest moment after 4 to 8 s."""
    rest: Waveform = np.empty(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= (_LONGEST + _SHORTEST // 2) * FRAME:  # so that the last window is not tiny
            power = uniform_filter1d(_power(rest[: (_LONGEST + _PAUSE_FRAMES) * FRAME]), _PAUSE_FRAMES)
            cut = (_SHORTEST + int(power[_SHORTEST:_LONGEST].argmin())) * FRAME
            yield rest[:cut]
            rest = rest[cut:]
    if len(rest) >= FRAME:
        yield rest[: len(rest) // FRAME * FRAME]


def sounding(window: Waveform) -> NDArray[np.bool_]:
    """Tell for each frame whether it is near a sound that stands out from the window's steady noise."""
    power = _power(window)
    loud = power > _ABOVE_FLOOR * np.quantile(power, 0.1)
    return maximum_filter1d(loud, 2 * _AROUND_SOUND_FRAMES + 1)


def _power(samples: Waveform) -> NDArray[np.float32]:
    return samples.reshape(-1, FRAME).var(axis=1)
