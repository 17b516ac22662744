"""Random one-second chunks of the training clips."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import Waveform
from protovox.audio.measures import speech_span
from protovox.wavegan.settings import SAMPLES


def prepare(samples: Waveform, emphasis: float) -> tuple[Waveform, float]:
    """The clip trimmed, pre-emphasised, at full scale and at least a chunk long; and its peak before."""
    speech = samples[speech_span(samples)]
    speech = speech - np.float32(emphasis) * np.pad(speech[:-1], (1, 0))
    peak = max(float(np.abs(speech).max()), 1e-9)
    return np.pad(speech / peak, (0, max(0, SAMPLES - len(speech)))), peak


def restore(chunk: Waveform, emphasis: float, peak: float) -> Waveform:
    """Undo the emphasis and the scaling of `prepare`."""
    return np.convolve(chunk, peak * emphasis ** np.arange(128))[: len(chunk)].astype(np.float32)


def draw_chunks(
    classes: Sequence[Sequence[Waveform]], labels: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.float32]:
    """For each label, a chunk from anywhere in any clip of that class. Shape: (labels, SAMPLES)."""
    chunks = np.empty((len(labels), SAMPLES), dtype=np.float32)
    for chunk, label in zip(chunks, labels.tolist(), strict=True):
        clip = classes[label][int(rng.integers(len(classes[label])))]
        start = rng.integers(len(clip) - SAMPLES + 1)
        chunk[:] = clip[start : start + SAMPLES]
    return chunks
