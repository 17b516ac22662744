"""What stays the same when a clip is copied, and how alike two clips are once aligned.

Everything here uses the band below 2 kHz, where speech is strongest and codecs and noise change it least.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
import soxr
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.measures import speech_span
from protovox.audio.spectra import power_spectrogram

_RATE = 4000
_PITCH_LAGS, _ECHO_LAGS = slice(8, 136), slice(136, 776)  # 2 to 34 ms, and on to 194 ms
_WINDOW, _HOP = 192, 40
_LEAST_OVERLAP = 0.45  # of the shorter clip: a clip rotated in time keeps at least half in one piece


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The low band of a clip, and two parts of its autocorrelation, which no delay or gain changes."""

    low_band: NDArray[np.float16]  # spectrally flattened, unit variance; all zero for silence
    echo: NDArray[np.float32]  # long lags, unit norm: differs unless the very waveform is shared
    pitch: NDArray[np.float32]  # short lags, unit norm: also survives new phase

    @property
    def seconds(self) -> float:
        return len(self.low_band) / _RATE

    def spectrogram(self) -> NDArray[np.float32]:
        """Compressed magnitudes less their means over frequency and time: how the harmonics move."""
        power = power_spectrogram(self.low_band.astype(np.float32), _WINDOW, _HOP)
        harmonics = np.sqrt(np.sqrt(power)) @ _sharpener()
        return harmonics - harmonics.mean(axis=0)


@cache
def _sharpener() -> NDArray[np.float32]:
    """The matrix that takes its own moving average off a spectrum."""
    same = np.eye(_WINDOW // 2 + 1, dtype=np.float32)
    return same - _smooth(same, 15)


def fingerprint(samples: Waveform) -> Fingerprint:
    speech = samples[speech_span(samples)]
    low = soxr.resample((speech - speech.mean()) / max(speech.std(), 1e-12), RATE, _RATE, quality="LQ")
    size = scipy.fft.next_fast_len(len(low) + _ECHO_LAGS.stop, real=True)
    spectrum = scipy.fft.rfft(low, size)
    envelope = _smooth(np.abs(spectrum), size * 300 // _RATE | 1)
    spectrum /= envelope + 0.1 * envelope.max() + 1e-12  # so that no single harmonic decides
    spectrum[: size * 70 // _RATE] = 0  # mains hum is common to different recordings
    flat = scipy.fft.irfft(spectrum, size)[: len(low)]
    correlation = scipy.fft.irfft(np.abs(spectrum), size)
    low_band = (_unit(flat) * np.sqrt(len(flat))).astype(np.float16)
    return Fingerprint(low_band, _unit(correlation[_ECHO_LAGS]), _unit(correlation[_PITCH_LAGS]))


def waveform_match(first: Fingerprint, second: Fingerprint) -> float:
    """Peak normalised cross-correlation, between samples too and of either polarity: 1 for a copy."""
    a, b = first.low_band.astype(np.float32), second.low_band.astype(np.float32)
    size = scipy.fft.next_fast_len(len(a) + len(b), real=True)
    cross = scipy.fft.rfft(a, size) * scipy.fft.rfft(b, size).conj()
    envelope = np.abs(scipy.fft.ifft(2 * cross, size))  # of the analytic signal: blind to a constant phase
    peak = int(envelope.argmax())
    before, at, after = envelope[[peak - 1, peak, (peak + 1) % size]]
    lag = peak + 0.5 * (after - before) / (2 * at - before - after + 1e-12)  # a parabola's top
    turns = (np.arange(len(cross)) * (float(lag) / size) % 1).astype(np.float32) * np.float32(2 * np.pi)
    envelope[peak] = max(at, 2 * abs(np.sum(cross * (np.cos(turns) + 1j * np.sin(turns)))) / size)
    return _best_overlap(np.roll(envelope, len(b) - 1)[: len(a) + len(b) - 1], a**2, b**2)


def spectrogram_match(first: Fingerprint, second: Fingerprint) -> float:
    """Peak normalised correlation of the harmonics over time: near 1 for a resynthesis with new phase."""
    a, b = first.spectrogram(), second.spectrogram()
    size = scipy.fft.next_fast_len(len(a) + len(b), real=True)
    cross = (scipy.fft.rfft(a, size, axis=0) * scipy.fft.rfft(b, size, axis=0).conj()).sum(axis=1)
    products = np.roll(scipy.fft.irfft(cross, size), len(b) - 1)[: len(a) + len(b) - 1]
    return _best_overlap(products, (a**2).sum(axis=1), (b**2).sum(axis=1))


def _best_overlap(products: NDArray[np.float32], a: NDArray[np.float32], b: NDArray[np.float32]) -> float:
    """The largest product over the energies `a` and `b` that overlap at its lag; 0 if too little does."""
    peak = int(products.argmax())
    lag = peak - (len(b) - 1)
    shared_a, shared_b = a[max(0, lag) : lag + len(b)].sum(), b[max(0, -lag) : len(a) - lag].sum()
    if max(shared_a / (a.sum() + 1e-12), shared_b / (b.sum() + 1e-12)) < _LEAST_OVERLAP:
        return 0.0
    return min(1.0, float(products[peak] / (np.sqrt(shared_a * shared_b) + 1e-12)))


def _smooth(values: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """Moving average along the last axis; `width` is odd."""
    padding = [(0, 0)] * (values.ndim - 1) + [(width // 2 + 1, width // 2)]
    sums = np.pad(values, padding, mode="edge").cumsum(axis=-1)
    return (sums[..., width:] - sums[..., :-width]) / width


def _unit(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return values / (np.linalg.norm(values) + np.float32(1e-12))
