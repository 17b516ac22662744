"""How a clip is spoken: its pitch, pitch range, level, speaking rate and pauses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.pitch import FRAMES_PER_S, short_time_power, track_pitch

_LEAST_VOICED_FRAMES = 5  # 80 ms, to speak of a clip's pitch
_SOUNDING_DB = 25  # an unvoiced frame that is further below the loudest is silent
_LEAST_PAUSE_S = 0.2  # shorter silences are mostly the closures of stops
_VOWEL_BAND_HZ = 300, 3000
_SYLLABLE_DIP_DB = 2  # between two syllables' nuclei (de Jong and Wempe 2009)
_PIECE = 60 * RATE  # a long clip is analysed a minute at a time, which bounds the memory


class ClipProsody(NamedTuple):
    """The prosody of one clip, with NaN for what it lacks. The names are columns of `clips.csv`."""

    f0_hz: float = np.nan  # the median over voiced frames
    f0_range_st: float = np.nan  # from their 10th to their 90th percentile, in semitones
    loudness_db: float = np.nan  # the RMS level without silences, where a full-scale square wave has 0
    syllables_per_s: float = np.nan  # from the first sound to the last, pauses included
    pause_share: float = np.nan  # of that time


def measure_prosody(samples: Waveform) -> ClipProsody:
    """Measure a clip. Only the loudness depends on its level, and nothing on the silence at its ends."""
    pieces = [_contours(piece) for piece in np.array_split(samples, len(samples) // _PIECE + 1)]
    pitch, power, vowel_power = np.concatenate(pieces, axis=1)
    if not 0 < power.max() < np.inf:
        return ClipProsody()
    voiced, loud = np.isfinite(pitch), power >= power.max() * 10 ** (-_SOUNDING_DB / 10)
    loudness = float(10 * np.log10(power[loud].mean()))
    if voiced.sum() < _LEAST_VOICED_FRAMES:
        return ClipProsody(loudness_db=loudness)
    low, median, high = np.quantile(pitch[voiced], [0.1, 0.5, 0.9])
    sounding = np.flatnonzero(loud | voiced)
    frames, silences = sounding[-1] + 1 - sounding[0], np.diff(sounding) - 1
    return ClipProsody(
        f0_hz=float(median),
        f0_range_st=float(12 * np.log2(high / low)),
        loudness_db=loudness,
        syllables_per_s=float(_count_syllables(vowel_power, voiced) * FRAMES_PER_S / frames),
        pause_share=float(silences[silences >= _LEAST_PAUSE_S * FRAMES_PER_S].sum() / frames),
    )


def _contours(samples: Waveform) -> NDArray[np.floating]:
    """Each frame's pitch, power, and power in the band of the vowels' formants. Shape: (3, frames)."""
    power = short_time_power(samples)
    low, high = (2 * hertz * (power.shape[1] - 1) // RATE for hertz in _VOWEL_BAND_HZ)
    return np.stack([track_pitch(power), power.sum(axis=1), power[:, low:high].sum(axis=1)])


def _count_syllables(power: NDArray[np.floating], voiced: NDArray[np.bool_]) -> int:
    """Count the voiced peaks of the level that have a dip on both sides."""
    floor = max(power.max(), 1e-30) * 10 ** (-(_SOUNDING_DB + 10) / 10)
    levels = 10 * np.log10(np.maximum(power / floor, 1))
    count, rising, extreme, has_voice = 0, False, 0.0, False
    for level, voice in zip([*levels.tolist(), 0.0], [*voiced.tolist(), False], strict=True):
        change = level - extreme if rising else extreme - level
        if change <= -_SYLLABLE_DIP_DB:
            count += rising and has_voice
            rising = not rising
        if not -_SYLLABLE_DIP_DB < change <= 0:
            extreme, has_voice = level, voice
    return max(count, 1)
