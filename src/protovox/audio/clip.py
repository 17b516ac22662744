"""Where a clip's audio is, and what it holds once decoded."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

RATE = 16_000

Waveform = NDArray[np.float32]  # (samples,), mono, at RATE


@dataclass(frozen=True, eq=False)
class Clip:
    """A file, a segment of a file, or samples in memory."""

    audio: Path | NDArray[np.generic]
    start_s: float | None = None
    end_s: float | None = None
    rate: int = RATE  # of samples in memory; a file states its own


@dataclass(frozen=True, eq=False)
class Recording:
    """A decoded clip, with the facts that resampling and mixing erase."""

    samples: Waveform
    source_rate: int
    channels: int
    clipped: float  # see `measures.clipped_share`
