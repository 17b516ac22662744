"""Transforms of 16 kHz waveforms. Their parameters are drawn by the caller."""

import numpy as np
import scipy.fft

from protovox.audio.clip import RATE, Waveform


def add_noise(samples: Waveform, snr_db: float, rng: np.random.Generator) -> Waveform:
    """Add white noise at the given ratio to the clip's mean power."""
    level = np.float32(samples.std() * 10 ** (-snr_db / 20))
    return samples + level * rng.standard_normal(len(samples), dtype=np.float32)


def time_shift(samples: Waveform, shift_s: float) -> Waveform:
    """Move the signal later; what leaves at the end comes back at the start."""
    return np.roll(samples, round(shift_s * RATE))


def low_pass(samples: Waveform, cutoff_hz: float) -> Waveform:
    """Remove what lies above the cut-off, with a raised-cosine edge of 10% and no delay."""
    size = scipy.fft.next_fast_len(len(samples) + RATE // 20, real=True)
    edge = ((np.fft.rfftfreq(size, 1 / RATE) / cutoff_hz - 0.95) / 0.1).clip(0, 1)
    spectrum = scipy.fft.rfft(samples, size) * np.cos(edge * np.pi / 2) ** 2
    return scipy.fft.irfft(spectrum, size)[: len(samples)].astype(np.float32)
