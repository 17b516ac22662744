"""Where a clip's audio is, what it holds once decoded, and the limits on its size."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from protovox.errors import InputError

RATE = 16_000

Waveform = NDArray[np.float32]  # (samples,), mono, at RATE


@dataclass(frozen=True, eq=False)
class Clip:
    """A recording, or a segment or channel of it. The recording is a file, a file's bytes, or samples."""

    audio: Path | bytes | NDArray[np.generic]
    start_s: float | None = None
    end_s: float | None = None
    rate: int = RATE  # of samples in memory; a file states its own
    channel: int | None = None  # counted from 0; with None, the channels are mixed

    @property
    def recording(self) -> object:
        """A key that the clips of one recording share, whatever their times and channels."""
        return self.audio if isinstance(self.audio, Path) else id(self.audio)


@dataclass(frozen=True, eq=False)
class Recording:
    """A decoded clip, with the signal statistics that resampling and mixing erase."""

    samples: Waveform
    source_rate: int
    channels: int
    clipped: float  # see `measures.clipped_share`


MAX_CLIP_S = 30 * 60  # a recording may be longer, if its segments are not
MAX_CLIP_SAMPLES = 2**28  # over all channels: 1 GB in memory
MIN_RATE, MAX_RATE = 1_000, 768_000
OVERHANG_S = 0.25  # by which a segment may outlast its recording, as rounded times do


class BadAudio(InputError):
    """A clip that cannot be used. The message is the reason alone; the caller knows the clip."""


def check_size(frames: int, rate: int, channels: int) -> None:
    """Raise `BadAudio` if a clip of this size is over the limits."""
    if frames > MAX_CLIP_S * rate:
        raise BadAudio(
            f"longer than the limit of {MAX_CLIP_S // 60} minutes for one clip; "
            "list segments of it with start and end columns"
        )
    if frames * channels > MAX_CLIP_SAMPLES:
        raise BadAudio(f"over the limit of {MAX_CLIP_SAMPLES:,} samples for one clip; mix or resample it")


def check_rate(rate: int) -> None:
    """Raise `BadAudio` if no speech can have this sample rate."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise BadAudio(f"its sample rate of {rate:,} Hz is outside {MIN_RATE:,} to {MAX_RATE:,} Hz")
