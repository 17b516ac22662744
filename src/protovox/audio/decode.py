"""Clips to mono 16 kHz samples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr

from protovox.audio.clip import RATE, Clip, Recording
from protovox.audio.measures import clipped_share


def decode(clip: Clip) -> Recording:
    """Decode one clip."""
    if isinstance(clip.audio, Path):
        data, rate = soundfile.read(clip.audio, dtype="float32", always_2d=True)
    else:
        data, rate = np.asarray(clip.audio, dtype=np.float32).reshape(len(clip.audio), -1), clip.rate
    stop = None if clip.end_s is None else round(clip.end_s * rate)
    mono = data[round((clip.start_s or 0) * rate) : stop].mean(axis=1)
    samples = mono if rate == RATE else soxr.resample(mono, rate, RATE)
    return Recording(samples, rate, data.shape[1], clipped_share(mono))


def decode_all(clips: Sequence[Clip]) -> Iterator[tuple[int, Recording]]:
    """Each clip's position and audio, in any order."""
    return enumerate(map(decode, clips))
