"""What stays the same when a clip is copied, and how alike two clips are once aligned.

Nearly everything here uses the band below 2 kHz, where speech is strongest and noise changes it least.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
import soxr
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.audio.spectra import power_spectrogram

LOW_RATE = 4000
_PITCH_LAGS, _ECHO_LAGS = slice(8, 136), slice(136, 776)  # 2 to 34 ms, and on to 194 ms
_WINDOW, _HOP = 192, 40
WINDOW_S, FRAME_S = _WINDOW / LOW_RATE, _HOP / LOW_RATE
_CONTOUR_EDGES = np.linspace(-2.2, 2.2, 65)  # of a contour's cells, in spreads from its centre
_CONTOUR_FLOOR = 0.03**0.5  # what is 30 dB below the peak counts as silence, so noise and pauses do not count
_LEAST_OVERLAP = 0.45  # of the shorter clip: a clip rotated in time keeps at least half in one piece


@dataclass(frozen=True, eq=False)
class Contour:
    """A clip's loudness over time, on an axis that stretches with it: no tempo or pitch changes the shape."""

    shape: NDArray[np.float32]  # unit norm
    centre_s: float  # the mean of time, weighted by loudness
    spread_s: float  # its standard deviation

    @classmethod
    def of(cls, speech: Waveform, low: Waveform) -> "Contour":
        """Measure the contours of the `low` band, of its slope, and of the slope of the whole band."""
        bands = (low, _HOP), (np.diff(low), _HOP), (np.diff(speech), _HOP * RATE // LOW_RATE)
        contours = [_loudness(samples, hop) for samples, hop in bands]
        frames, weights = np.arange(len(contours[0])) + 0.5, contours[0] / contours[0].sum()
        centre = frames @ weights
        spread = np.sqrt((frames - centre) ** 2 @ weights + 0.01)
        edges = centre + spread * _CONTOUR_EDGES
        cells = [np.diff(np.interp(edges, np.arange(len(x)) + 1, x.cumsum())) for x in contours]
        shape = np.concatenate([unit_norm((x - x.mean()).astype(np.float32)) for x in cells])
        return cls(unit_norm(shape), float((centre - 2) * FRAME_S), float(spread * FRAME_S))


def _loudness(samples: Waveform, hop: int) -> NDArray[np.float64]:
    """The square root of the smoothed amplitude above a floor, from two frames before the clip's first."""
    frames = samples[: len(samples) // hop * hop].reshape(-1, hop)
    energy = np.pad(np.einsum("fs,fs->f", frames, frames), 1)
    loudness = np.convolve(energy, np.ones(3)) ** 0.25
    return np.maximum(loudness - _CONTOUR_FLOOR * loudness.max(), 1e-30)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """A clip's low band, its contour and parts of its autocorrelation, which no delay or gain changes."""

    low_band: NDArray[np.float16]  # spectrally flattened, unit variance; all zero for silence
    echo: NDArray[np.float32]  # long lags, unit norm: differs unless the very waveform is shared
    pitch: NDArray[np.float32]  # short lags, unit norm: also survives new phase
    contour: Contour

    @property
    def seconds(self) -> float:
        """The length of the clip without the silence at its ends."""
        return len(self.low_band) / LOW_RATE

    def packed(self) -> NDArray[np.float32]:
        """Return all its bytes as one array, to be stored."""
        header = np.array([len(self.low_band), self.contour.centre_s, self.contour.spread_s])
        low_band = np.append(self.low_band, self.low_band[: len(self.low_band) % 2])
        parts = header, self.echo, self.pitch, self.contour.shape, low_band
        return np.concatenate([part.view(np.float32) for part in parts])

    @classmethod
    def unpacked(cls, numbers: NDArray[np.float32]) -> "Fingerprint":
        """Undo `packed`. Any numbers that follow are ignored."""
        lags = (each.stop - each.start for each in (_ECHO_LAGS, _PITCH_LAGS))
        ends = np.cumsum([6, *lags, 3 * (len(_CONTOUR_EDGES) - 1)])
        header, echo, pitch, shape, low_band = np.split(numbers, ends)
        length, centre_s, spread_s = header.view(np.float64).tolist()
        return cls(low_band.view(np.float16)[: int(length)], echo, pitch, Contour(shape, centre_s, spread_s))

    def spectrogram(self) -> NDArray[np.float32]:
        """Return how the harmonics move: compressed magnitudes, less their means over frequency and time."""
        power = power_spectrogram(self.low_band.astype(np.float32), _WINDOW, _HOP)
        harmonics = np.sqrt(np.sqrt(power)) @ _sharpener()
        return harmonics - harmonics.mean(axis=0)


@cache
def _sharpener() -> NDArray[np.float32]:
    """The matrix that takes its own moving average off a spectrum."""
    same = np.eye(_WINDOW // 2 + 1, dtype=np.float32)
    return same - _smooth(same, 15)


def fingerprint(samples: Waveform) -> Fingerprint:
    """Make the fingerprint of a clip."""
    speech = samples[speech_span(samples)]
    speech = (speech - speech.mean()) / max(speech.std(), 1e-12)
    low = soxr.resample(speech, RATE, LOW_RATE, quality="LQ")
    size = scipy.fft.next_fast_len(len(low) + _ECHO_LAGS.stop, real=True)
    spectrum = scipy.fft.rfft(low, size)
    envelope = _smooth(np.abs(spectrum), size * 300 // LOW_RATE | 1)
    spectrum /= envelope + 0.1 * envelope.max() + 1e-12  # so that no single harmonic decides
    spectrum[: size * 70 // LOW_RATE] = 0  # mains hum is common to different recordings
    flat = scipy.fft.irfft(spectrum, size)[: len(low)]
    correlation = scipy.fft.irfft(np.abs(spectrum), size)
    low_band = (unit_norm(flat) * np.sqrt(len(flat))).astype(np.float16)
    echo, pitch = unit_norm(correlation[_ECHO_LAGS]), unit_norm(correlation[_PITCH_LAGS])
    return Fingerprint(low_band, echo, pitch, Contour.of(speech, low))


def waveform_match(first: Fingerprint, second: Fingerprint) -> float:
    """Return the peak normalised cross-correlation, between samples too and of either polarity.

    It is 1 for a copy.
    """
    a, b = first.low_band.astype(np.float32), second.low_band.astype(np.float32)
    size = scipy.fft.next_fast_len(len(a) + len(b), real=True)
    cross = scipy.fft.rfft(a, size) * scipy.fft.rfft(b, size).conj()
    envelope = np.abs(scipy.fft.ifft(2 * cross, size))  # of the analytic signal: blind to a constant phase
    peak, lag = int(envelope.argmax()), peak_position(envelope)
    turns = (np.arange(len(cross)) * (lag / size) % 1).astype(np.float32) * np.float32(2 * np.pi)
    envelope[peak] = max(envelope[peak], 2 * abs(np.sum(cross * (np.cos(turns) + 1j * np.sin(turns)))) / size)
    return _best_overlap(np.roll(envelope, len(b) - 1)[: len(a) + len(b) - 1], a**2, b**2)


def spectrogram_match(first: Fingerprint, second: Fingerprint) -> float:
    """Return the peak normalised correlation of the harmonics over time. New phase leaves it near 1."""
    a, b = first.spectrogram(), second.spectrogram()
    size = scipy.fft.next_fast_len(len(a) + len(b), real=True)
    cross = (scipy.fft.rfft(a, size, axis=0) * scipy.fft.rfft(b, size, axis=0).conj()).sum(axis=1)
    products = np.roll(scipy.fft.irfft(cross, size), len(b) - 1)[: len(a) + len(b) - 1]
    return _best_overlap(products, (a**2).sum(axis=1), (b**2).sum(axis=1))


def peak_position(values: NDArray[np.float32]) -> float:
    """Return where a circular sequence is largest, between its points too: the top of a parabola."""
    peak = int(values.argmax())
    before, at, after = values[[peak - 1, peak, (peak + 1) % len(values)]]
    return float(peak + 0.5 * (after - before) / (2 * at - before - after + 1e-12))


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


def unit_norm(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale the values to a Euclidean norm of 1, unless all are zero."""
    return values / (np.linalg.norm(values) + np.float32(1e-12))
