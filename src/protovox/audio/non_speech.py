"""Telling silence, steady noise and tones from speech, by the signal alone.

The rule errs towards speech: a whisper, a sustained vowel and a word in loud noise are all speech.
"""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.signal import measure_signal
from protovox.audio.spectra import hann

Floats = NDArray[np.floating]
SOUNDS = ("", "silence", "noise", "a tone")  # the first is speech
SHORTEST_S = 0.2  # a shorter clip may be one phone, such as /s/ or /m/, which is noise or nearly a tone

_SIZE, _HOP, _LAG = 1024, 256, 3  # frames of 64 ms, which are compared with those 48 ms later
_BINS, _BANDS = 256, 16  # up to 4 kHz
_HELD_HZ, _HELD_DB, _HELD_SHARE = 0.15, 0.08, 0.3  # the steadiest vowels drift by 0.3 Hz and 0.13 dB
_CLEAR_DB, _MOST_SLACK = 41, 2.5  # a peak nearer than this to the noise is measured less exactly
_NARROW_SHARE = 0.05  # of the bins within 60 dB of the peak, which a lone frequency does not exceed
_EDGE_DB = 0.2  # a frame that is this much weaker than the tone is at its start or end
_OVER_TONE_DB = 7  # the rest of the spectrum swells by more than this where someone speaks over a tone
_SHAPE_DB = 2.0  # from frame to frame, the spectrum of steady noise varies by 1.6 dB
_STEADY_DB, _NOISE_FLATNESS_DB = 1.2, -3.0  # its `Signal` has 0.8 and, on a telephone line, -2.9
_UNPITCHED_HZ = 3.5  # the strongest frequency of noise drifts by more, and that of a vowel in noise by less


def other_sound(samples: Waveform) -> str:
    """Say which of the `SOUNDS` a clip is if it is not speech, or return ""."""
    if not np.ptp(samples):
        return "silence"
    if len(samples) < SHORTEST_S * RATE:
        return ""
    samples = (samples - samples.mean()) / np.ptp(samples)
    spectra = scipy.fft.rfft(sliding_window_view(samples, _SIZE)[::_HOP] * hann(_SIZE))[:, 2:]
    levels = 10 * np.log10(spectra.real**2 + spectra.imag**2 + np.float32(1e-20))
    is_held, drift_hz = _strongest_frequency(spectra[:, :_BINS], levels[:, :_BINS])
    if is_held or _is_narrow(levels):
        return "a tone"
    if drift_hz <= _UNPITCHED_HZ or not _keeps_shape(levels[:, :_BINS]):
        return ""
    signal = measure_signal(samples)
    return "noise" if signal.change_db < _STEADY_DB and signal.flatness_db > _NOISE_FLATNESS_DB else ""


def _is_narrow(levels: Floats) -> bool:
    """Whether most frames hold one frequency, as in a tone that glides or fades."""
    peaks = levels.max(1)
    loud = peaks > peaks.max() - 30
    return bool(np.quantile((levels[loud] > peaks[loud, None] - 60).mean(1), 0.6) <= _NARROW_SHARE)


def _strongest_frequency(spectra: NDArray[np.complexfloating], levels: Floats) -> tuple[bool, float]:
    """Whether it is held more steadily than a voice can, with nothing over it, and its median drift in Hz."""
    loud = levels.max(1) > levels.max() - 20
    if not len(frames := np.flatnonzero(loud[:-_LAG] & loud[_LAG:])):
        return False, np.inf
    bins = levels[frames].argmax(1)
    first, second, third, last = (np.angle(spectra[frames + step, bins]) for step in range(_LAG + 1))
    drift_hz = abs((last - third - second + first + np.pi) % (2 * np.pi) - np.pi) * RATE / _HOP / (2 * np.pi)
    own = levels[frames, bins]
    change_db = abs(levels[frames + _LAG, bins] - own)
    slack = np.hypot(1, 10 ** ((_CLEAR_DB - (own - np.median(levels[frames], 1))) / 20)).clip(max=_MOST_SLACK)
    held = (drift_hz < _HELD_HZ * slack) & (change_db < _HELD_DB * slack)
    if held.mean() < _HELD_SHARE:
        return False, float(np.median(drift_hz))
    rest = _bands(np.maximum(levels[frames], own[:, None] - 45))[own > np.median(own[held]) - _EDGE_DB]
    swells = np.ptp(np.quantile(rest, [0.1, 0.9], axis=0), axis=0)
    return bool(np.sort(swells)[-3] < _OVER_TONE_DB), 0.0


def _keeps_shape(levels: Floats) -> bool:
    """Whether the spectrum's shape varies no more than that of noise does by chance, however loud it is."""
    peaks = levels.max(1, keepdims=True)
    bands = _bands(np.maximum(levels, peaks - 50))[peaks[:, 0] > peaks.max() - 30]
    return bool(np.sqrt((bands - bands.mean(1, keepdims=True)).var(0).mean()) < _SHAPE_DB)


def _bands(levels: Floats) -> Floats:
    return levels.reshape(len(levels), _BANDS, -1).mean(2)
