"""What a clip's signal alone tells of its faults, in any language and without a model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.spectra import fine_flatness_db, mel_filters, power_spectrogram

STEP_S = 0.01
TONE_PURITY = 0.998  # above which a clip is a tone, unless real clips are known to come as close

_SIZE, _HOP = 512, round(STEP_S * RATE)
_BANDS, _LOW_BANDS = 20, 15  # only the low ones are compared, as telephone speech lacks the others
_RANGE_DB = 30  # a frame this far below the loudest is a pause
_ABOVE_NOISE_DB = 7  # and so is one less than this above the clip's noise floor,
_LEAST_RANGE_DB = 15  # unless it is within this of the loudest
_BLUR = 8  # frames that are averaged before spectra are compared: noise is then steady, and speech is not
_STEADY_DB = 2.5  # a spectrum that changes less than this over `_BLUR` frames is steady
_CLICK_FRAMES = 5  # sound shorter than this does not end a pause
_END = RATE // 50  # samples at the end whose level shows a cut
_NOTHING = 1e-12  # the power that stands for digital silence: -120 dB
_NOISE_CHANGE_DB = 1.5  # the spectrum of steady noise varies by 0.8 dB, and that of a word by 2 dB or more
_NOISE_FLATNESS_DB = -2.6  # noise of any colour is flatter than this, and a vowel is not
_STILL_DB = 0.3  # no voice holds its spectrum as still as this


class Signal(NamedTuple):
    """The measures of one clip. Levels are in dB, and times in seconds."""

    seconds: float
    level_db: float  # of the loudest frame, relative to full scale
    change_db: float  # how much the shape of the spectrum varies while there is sound
    flatness_db: float  # the fine structure of the spectrum: about -2.5 for noise, and far less for harmonics
    purity: float  # the share of the power in the strongest frequency: 1 for a tone
    gap_s: float  # the longest pause between two sounds
    gap_start_s: float
    end_db: float  # the last 20 ms before the end, or before digital silence, relative to the loudest frame
    end_s: float
    tail_s: float  # the steady sound, such as a hiss or a hum, that ends the clip
    tail_start_s: float

    def is_noise(self) -> bool:
        """Tell whether the clip is noise: its spectrum keeps its shape and has no harmonics."""
        return self.change_db < _NOISE_CHANGE_DB and self.flatness_db > _NOISE_FLATNESS_DB

    def is_tone(self, most_purity: float = TONE_PURITY) -> bool:
        """Tell whether the clip is a steady tone or buzz."""
        return self.change_db < _STILL_DB or self.purity > most_purity


def measure_signal(samples: Waveform) -> Signal:
    """Measure one clip, in about a millisecond for each second of it."""
    seconds = len(samples) / RATE
    changing = np.flatnonzero(samples != samples[-1])  # padding may have an offset
    if not len(changing):
        return Signal(seconds, float(_decibels(np.zeros(1))[0]), 0, 0, 0, 0, 0, -_RANGE_DB, seconds, 0, 0)
    samples = samples[: changing[-1] + 2]
    power = _power(samples)
    levels = _decibels(power.sum(1))
    sound = levels >= _pause_level(levels)
    bands = _decibels(_blurred(power @ mel_filters(_BANDS, _SIZE)))[:, :_LOW_BANDS]
    bands = np.maximum(bands, bands.max(1, keepdims=True) - 50)  # below that lies only leakage
    shapes = bands[sound] - bands[sound].mean(1, keepdims=True)
    loud = power[levels >= levels.max() - _LEAST_RANGE_DB]
    starts, stops = _runs(sound)
    lasting = stops - starts >= min(_CLICK_FRAMES, (stops - starts).max())
    starts, stops = starts[lasting], stops[lasting]
    gaps = np.append(starts[1:] - stops[:-1], 0)
    tail = _steady_tail(bands, levels, sound, int(stops[-1]))
    end = float(_decibels(samples[-_END:].var(keepdims=True))[0])
    if end < _pause_level(levels):  # background noise is not speech that was cut
        end = min(end, levels.max() - _RANGE_DB)
    return Signal(
        seconds=seconds,
        level_db=float(levels.max()),
        change_db=float(np.sqrt(shapes.var(0).mean())),
        flatness_db=fine_flatness_db(loud),
        purity=_purity(loud),
        gap_s=float(gaps.max() * STEP_S),
        gap_start_s=float(stops[gaps.argmax()] * STEP_S),
        end_db=float(end - levels.max()),
        end_s=len(samples) / RATE,
        tail_s=tail * STEP_S,
        tail_start_s=float((stops[-1] - tail) * STEP_S),
    )


def sounding(samples: Waveform) -> NDArray[np.bool_]:
    """Tell for each step of `STEP_S` whether it holds sound or a pause. Digital silence holds no sound."""
    levels = _decibels(_power(samples).sum(1))
    return (levels >= _pause_level(levels)) & (levels > _decibels(np.full(1, _NOTHING)))


def _power(samples: Waveform) -> NDArray[np.float32]:
    """Spectra that sum to the mean square of their frame, without the rumble below 60 Hz."""
    power = power_spectrogram(np.pad(samples - samples.mean(), _SIZE // 2), _SIZE, _HOP)
    power[:, :2] = 0
    return power * np.float32(16 / (3 * _SIZE**2))


def _decibels(power: NDArray[np.floating]) -> NDArray[np.floating]:
    return 10 * np.log10(power + _NOTHING)


def _pause_level(levels: NDArray[np.floating]) -> float:
    above_noise = np.percentile(levels, 3) + _ABOVE_NOISE_DB
    return float(np.clip(above_noise, levels.max() - _RANGE_DB, levels.max() - _LEAST_RANGE_DB))


def _blurred(frames: NDArray[np.float32]) -> NDArray[np.float32]:
    padded = np.pad(frames, ((_BLUR // 2, _BLUR // 2), (0, 0)), mode="edge")
    return np.mean([padded[n : n + len(frames)] for n in range(_BLUR)], axis=0)


def _runs(flags: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _purity(power: NDArray[np.float32]) -> float:
    spectrum = power.mean(0)
    return float(np.convolve(spectrum, np.ones(5)).max() / (spectrum.sum() + _NOTHING))


def _steady_tail(
    bands: NDArray[np.floating], levels: NDArray[np.floating], sound: NDArray[np.bool_], end: int
) -> int:
    """The frames up to `end` whose spectrum stays the same, if they are louder than earlier pauses."""
    last = bands[max(0, end - 4 * _BLUR) : max(1, end - _BLUR)].mean(0)
    differs = np.sqrt(((bands[:end] - last) ** 2).mean(1)) > 2 * _STEADY_DB
    breaks = np.flatnonzero((differs | ~sound[:end])[: max(0, end - _BLUR)])
    if not len(breaks):
        return 0
    start = int(breaks[-1]) + 1
    if np.count_nonzero(sound[:start]) < 2 * _BLUR:
        return 0  # the steady sound is all there is, as in a sustained vowel
    return (
        end - start
        if np.median(levels[start:end]) > np.percentile(levels[:start], 5) + _ABOVE_NOISE_DB
        else 0
    )
