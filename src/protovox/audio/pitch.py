"""A pitch tracker: normalised autocorrelation, and the best path through its peaks (Boersma 1993)."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.spectra import hann, power_spectrogram

FRAMES_PER_S = 62.5
FLOOR_HZ, CEILING_HZ = 75, 600

_WINDOW, _FFT, _HOP = 640, 1024, round(RATE / FRAMES_PER_S)  # the window holds three of the longest periods
_CANDIDATES = 4  # for each frame, besides "unvoiced"

# Praat's standard settings, so that the results are comparable with those in the literature.
_VOICING, _SILENCE = 0.45, 0.03  # the least autocorrelation of a voiced frame, and its least relative peak
_OCTAVE_COST = 0.01  # favours the higher of two equally good candidates
_JUMP_COST, _SWITCH_COST = 0.35, 0.14  # of an octave, and of a change of voicing, within 10 ms


def short_time_power(samples: Waveform) -> NDArray[np.float32]:
    """Return the power spectra that `track_pitch` reads, scaled so that a frame's sum is its mean square.

    Shapes: (samples,) -> (frames, 513), from 0 Hz to half of `RATE`.
    """
    power = power_spectrogram(samples - samples.mean(), _WINDOW, _HOP, _FFT)
    power *= np.float32(2 / (_FFT * np.square(hann(_WINDOW)).sum()))
    power[:, :3] = 0  # rumble below 40 Hz
    return power


def track_pitch(power: NDArray[np.float32]) -> NDArray[np.floating]:
    """Return each frame's fundamental frequency in Hz, or NaN where it is unvoiced."""
    level = np.sqrt(power.sum(axis=1))
    relative = level / max(level.max(), 1e-20)
    unvoiced = _VOICING + np.maximum(0, 2 - relative * (1 + _VOICING) / _SILENCE)
    pitch, audible = np.full(len(power), np.nan), np.flatnonzero(unvoiced < 1)
    if len(audible):
        hertz, strength = _candidates(power[audible])
        chosen = _best_path(np.log2(hertz), np.column_stack([strength, unvoiced[audible]]), audible)
        voiced = chosen < _CANDIDATES
        pitch[audible[voiced]] = hertz[voiced, chosen[voiced]]
    return pitch


@cache
def _window_correlation() -> NDArray[np.float32]:
    """The window's own autocorrelation, which a frame's is divided by, up to the longest period."""
    window = hann(_WINDOW)
    correlation = np.correlate(window, window, "full")[_WINDOW - 1 :][: RATE // FLOOR_HZ + 2]
    return correlation / correlation[0]


def _candidates(power: NDArray[np.float32]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The frequencies and strengths of each frame's best autocorrelation peaks, as (frames, candidates)."""
    window, first = _window_correlation(), RATE // CEILING_HZ
    correlation = scipy.fft.irfft(power)[:, : len(window)]
    correlation = correlation[:, first - 1 :] / (correlation[:, :1] * window[first - 1 :])
    before, at, after = correlation[:, :-2], correlation[:, 1:-1], correlation[:, 2:]
    frame, lag = np.nonzero((at > before) & (at >= after) & (at > _VOICING / 2))
    before, at, after = before[frame, lag], at[frame, lag], after[frame, lag]
    shift = (after - before) / (2 * ((at - before) + (at - after)))  # to the top of a parabola through them
    height, hertz = at + (after - before) * shift / 4, RATE / (first + lag + shift)
    strength = np.minimum(height, 1 / height) - _OCTAVE_COST * np.log2(CEILING_HZ / hertz)
    order = np.lexsort((-strength, frame))
    rank = np.arange(len(frame)) - np.searchsorted(frame, frame)
    kept, places = order[rank < _CANDIDATES], (frame[rank < _CANDIDATES], rank[rank < _CANDIDATES])
    frequencies, strengths = np.ones((len(power), _CANDIDATES)), np.full((len(power), _CANDIDATES), -np.inf)
    frequencies[places], strengths[places] = hertz[kept], strength[kept]
    return frequencies, strengths


def _best_path(
    octaves: NDArray[np.floating], strength: NDArray[np.floating], frames: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Viterbi's algorithm over the audible frames. The last state, and any frame between, is unvoiced."""
    switch = np.r_[np.full(_CANDIDATES, _SWITCH_COST), 0]
    cost = np.empty((len(frames) - 1, _CANDIDATES + 1, _CANDIDATES + 1))  # (step, to, from)
    cost[:] = switch[:, None] + switch
    adjacent = np.diff(frames) == 1
    cost[adjacent, :-1, :-1] = _JUMP_COST * abs(octaves[1:, :, None] - octaves[:-1, None])[adjacent]
    totals, best = strength[1:, :, None] - cost * (FRAMES_PER_S / 100), strength[0]
    for step in totals:
        step += best
        best = np.maximum.reduce(step, 1)
    path = [int(best.argmax())]
    for origins in totals.argmax(axis=2)[::-1].tolist():
        path.append(origins[path[-1]])
    return np.array(path[::-1])
