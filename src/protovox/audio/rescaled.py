"""How alike two clips are once a change of speed, tempo or pitch between them is undone.

One factor scales all of time, and one all of frequency. A second take does not fit, because its timing and
pitch differ from word to word.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy.fft
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from protovox.audio.fingerprint import (
    FRAME_S,
    LOW_RATE,
    WINDOW_S,
    Fingerprint,
    peak_position,
    unit_norm,
    waveform_match,
)

MOST_CHANGE = 0.14  # of the logarithm of either factor: a little over two semitones
_PITCH_FACTORS = np.exp(np.linspace(-MOST_CHANGE, MOST_CHANGE, 113))  # in steps of a quarter of a percent
_SLACK, _MOST_SLACK = 5, 16  # frames by which the contours may misplace the ends of a word, and of a sentence
_PIECES = 12  # of a clip, within which a small error of tempo does not matter
_LOWEST_HZ, _HIGHEST_HZ = 150, 1600  # which stay inside the low band at any factor

Frames = NDArray[np.float32]  # (frames, bins)


@dataclass(frozen=True)
class Rescaling:
    """How a clip fits an original."""

    tempo: float  # how many times faster it is
    pitch: float  # how many times higher it is
    correlation: float  # of the harmonics over time, once both are undone


def fit_rescaling(clip: Fingerprint, harmonics: Frames, original: Fingerprint) -> Rescaling:
    """Find the tempo and pitch at which a whole clip's `harmonics`, its `spectrogram()`, fit the original's.

    The loudness contours give the tempo roughly, and the harmonics then give the pitch and the exact tempo.
    """
    theirs, slack = original.spectrogram(), min(_SLACK + len(harmonics) // 60, _MOST_SLACK)
    times = np.arange(-slack, len(harmonics) + slack) * FRAME_S + WINDOW_S / 2 - clip.contour.centre_s
    times = times * original.contour.spread_s / clip.contour.spread_s + original.contour.centre_s
    places = (times - WINDOW_S / 2) / FRAME_S
    timed = _rows_at(theirs, places)
    shifted = _at_pitch(timed, _pitch_factor(harmonics, timed[slack:-slack]))
    products = np.einsum("fb,fbs->fs", harmonics, sliding_window_view(shifted, 2 * slack + 1, axis=0))
    places = places[slack:-slack] + _best_line(products) - slack

    timed = _rows_at(theirs, places)
    pitch = _pitch_factor(harmonics, timed)
    shared = slice(int(0.9 * min(1, pitch) * harmonics.shape[1]))
    inside = (places >= 0) & (places <= len(theirs) - 1)
    pair = (each[inside, shared] for each in (harmonics, _at_pitch(timed, pitch)))
    ours, fitted = (unit_norm((each - each.sum(axis=0) / max(1, len(each))).ravel()) for each in pair)
    tempo = (places[-1] - places[0]) / max(1, len(places) - 1)
    return Rescaling(float(tempo), pitch, float(ours @ fitted))


def resampled_match(clip: Fingerprint, original: Fingerprint) -> float:
    """Return the `waveform_match` of a clip with the original played at the clip's speed.

    Resampling shifts the fine structure of a whole clip's spectrum along log frequency, and that shift gives
    the speed exactly enough to keep the waveforms in phase.
    """
    size = scipy.fft.next_fast_len(4 * max(len(clip.low_band), len(original.low_band)), real=True)
    step = 2 * LOW_RATE / size / _HIGHEST_HZ
    bins = np.exp(np.arange(np.log(_LOWEST_HZ), np.log(_HIGHEST_HZ), step)) * size / LOW_RATE
    reach = int(MOST_CHANGE / step)
    padded, spectra = scipy.fft.next_fast_len(len(bins) + reach, real=True), []
    for each in (clip, original):
        ripple = np.gradient(np.sqrt(np.abs(scipy.fft.rfft(each.low_band.astype(np.float32), size))))
        ripple = np.interp(bins, np.arange(len(ripple)), ripple) * np.sqrt(bins)
        spectra.append(scipy.fft.rfft(ripple.astype(np.float32), padded))
    correlation = np.roll(scipy.fft.irfft(spectra[0] * spectra[1].conj(), padded), reach)[: 2 * reach + 1]
    speed = np.exp(np.clip(peak_position(correlation) - reach, -reach, reach) * step)
    played = soxr.resample(original.low_band.astype(np.float32), LOW_RATE * speed, LOW_RATE)
    return waveform_match(clip, replace(original, low_band=played.astype(np.float16)))


def _pitch_factor(ours: Frames, theirs: Frames) -> float:
    cells, share = _pitch_lines(ours.shape[1])
    products = (ours.T @ theirs).ravel()
    below, above = products[cells], products[cells + 1]
    return float(_PITCH_FACTORS[(below + share * (above - below)).sum(axis=1).argmax()])


@cache
def _pitch_lines(size: int) -> tuple[NDArray[np.intp], Frames]:
    """For each factor, the cells of a flat square matrix where a bin meets its image, and the remainders."""
    bins = np.arange(int(0.8 * size))
    share, low = np.modf(bins / _PITCH_FACTORS[:, None])
    return bins * size + low.astype(np.intp), share.astype(np.float32)


def _at_pitch(frames: Frames, factor: float) -> Frames:
    return _rows_at(frames.T, np.arange(frames.shape[1]) / factor).T


def _best_line(products: Frames) -> NDArray[np.float64]:
    """Each frame's shift on the straight line with the largest sum. Shape of `products`: (frames, shifts)."""
    bounds = np.linspace(0, len(products), min(_PIECES, len(products)) + 1).astype(int)
    shifts, ends = np.arange(products.shape[1]), np.arange(0, products.shape[1] - 0.9, 0.5)
    totals = np.zeros((len(ends), len(ends)))
    middles = (bounds[:-1] + bounds[1:]) / (2 * len(products))
    for along, sums in zip(middles, np.add.reduceat(products, bounds[:-1]), strict=True):
        totals += np.interp(ends[:, None] * (1 - along) + ends * along, shifts, sums)
    first, last = np.unravel_index(totals.argmax(), totals.shape)
    return np.linspace(ends[first], ends[last], len(products))


def _rows_at(rows: Frames, places: NDArray[np.floating]) -> Frames:
    """The rows at fractional places, by linear interpolation; zero beyond the ends."""
    padded = np.zeros((len(rows) + 3, rows.shape[1]), np.float32)
    padded[1:-2] = rows
    share, low = np.modf(np.clip(places + 1, 0, len(rows) + 1))
    below, above = padded[low.astype(int)], padded[low.astype(int) + 1]
    return below + share.astype(np.float32)[:, None] * (above - below)
