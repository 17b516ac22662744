"""Frames and power spectra."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform


@cache
def hann(size: int) -> NDArray[np.float32]:
    """Return the periodic Hann window."""
    return np.hanning(size + 1)[:-1].astype(np.float32)


def power_spectrogram(samples: Waveform, size: int, hop: int, fft: int | None = None) -> NDArray[np.float32]:
    """Compute the power of Hann-windowed frames. A clip shorter than one frame is padded.

    Shapes: (samples,) -> (frames, fft // 2 + 1), where the length of the transform is `size` unless given.
    """
    if len(samples) < size:
        samples = np.pad(samples, (0, size - len(samples)))
    spectrum = scipy.fft.rfft(sliding_window_view(samples, size)[::hop] * hann(size), fft)
    return spectrum.real**2 + spectrum.imag**2


@cache
def mel_filters(bands: int, size: int) -> NDArray[np.float32]:
    """Build area-normalised triangular filters on Slaney's mel scale, from 0 Hz to half of `RATE`.

    Shape: (size // 2 + 1, bands).
    """
    step = np.log(6.4) / 27  # the scale is linear up to 1 kHz, which is 15 mel, and logarithmic above
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(size, 1 / RATE)[:, None]
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return (np.minimum(rising, falling).clip(0) * 2 / (edges[2:] - edges[:-2])).astype(np.float32)


def fine_flatness_db(power: NDArray[np.float32]) -> float:
    """Measure how flat spectra of 512 samples are within bands of 250 Hz, from 125 to 2,125 Hz.

    This is the geometric over the arithmetic mean: about -2.5 dB for noise of any colour, and far less for
    harmonics.
    """
    bands = power[:, 4:68].reshape(len(power), -1, 8) + 1e-12
    return float(10 * (np.log10(bands).mean(2) - np.log10(bands.mean(2))).mean())
