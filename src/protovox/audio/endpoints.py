"""Where the speech in a clip begins and ends. Nothing here depends on the clip's level."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.spectra import fine_flatness_db, mel_filters, power_spectrogram

_FRAME = RATE // 100  # the lengths below count these frames of 10 ms
_RANGE_DB = 35  # a frame this far below the loudest is silent, whatever the background
_MARGIN = 5  # kept on either side of the speech
_SHORT_PAUSE, _LONG_PAUSE = 25, 45  # a weak consonant can be as long as the first, but not as the second
_CLICK = 8  # a sound that is no longer than this is not speech by itself
_CLOSURE = 12  # a weak sound that is no further than this from the speech belongs to it
_SIZE, _BANDS, _BLUR = 512, 8, 3  # of the spectra that are compared with the background
_RISE_DB = 9  # clear speech is so far above the background
_DEVIATIONS = 3.5  # and weak speech so many of its standard deviations, in some band
_NOISE_BELOW_DB, _BABBLE_BELOW_DB = 12, 17  # the least by which a background lies below the loudest syllable
_NOISE_DEVIATION_DB, _NOISE_FLATNESS_DB = 2.0, -3.5  # noise is steadier and flatter than this, unlike a voice
_DIP_DB = 8  # a clip's level hardly falls so far below a background that lasts throughout
_SAME_DB = 4  # such a background has the same level at both ends
_MOST_KNOWN = 50_000  # clips whose spans are kept, in about 20 MB
_known: dict[tuple[int, int], tuple[slice, slice]] = {}


class _Pause(NamedTuple):
    frames: int = 0
    level_db: float = np.nan
    is_noise: bool = False  # else it is hum, other voices, or the speaker's own soft voice


def speech_span(samples: Waveform) -> slice:
    """Find the clip without the silence or the background noise at its ends."""
    return _spans(samples)[1]


def without_pauses(samples: Waveform) -> Waveform:
    """Remove the pauses at the clip's ends that are too noisy for `loud_span` to find."""
    return samples[_spans(samples)[0]]


def loud_span(samples: Waveform) -> slice:
    """Find the clip without silence at its ends: 10 ms frames within 35 dB of the loudest, plus 50 ms."""
    power = _frame_power(samples)
    if len(power) < 2:
        return slice(0, len(samples))
    loud = np.flatnonzero(power >= power.max() * 10 ** (-_RANGE_DB / 10))
    start, stop = (loud[0] - _MARGIN) * _FRAME, (loud[-1] + 1 + _MARGIN) * _FRAME
    return slice(max(0, int(start)), min(len(samples), int(stop)))


def _spans(samples: Waveform) -> tuple[slice, slice]:
    """The clip without noisy pauses, and without silence too. Most measures ask, so the answers are kept."""
    key = len(samples), hash(samples.tobytes())
    if (spans := _known.get(key)) is None:
        outer = _between_pauses(samples)
        inner = loud_span(samples[outer])
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        _known[key] = spans = outer, slice(outer.start + inner.start, outer.start + inner.stop)
    return spans


def _frame_power(samples: Waveform) -> NDArray[np.float32]:
    return samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)


def _between_pauses(samples: Waveform) -> slice:
    """Each end has its own background, as noise may have been added to the ends alone."""
    power = _frame_power(samples)
    if len(power) < 2 * _SHORT_PAUSE or not power.max() > 0:
        return slice(0, len(samples))
    first, last = np.flatnonzero(power >= power.max() * 10 ** (-_RANGE_DB / 10))[[0, -1]]
    sound, power = samples[first * _FRAME : (last + 1) * _FRAME], power[first : last + 1]
    levels = 10 * np.log10(np.sort(_windows(power / power.max(), _CLICK + 1))[:, _CLICK // 2] + 1e-12)
    levels -= levels.max()
    pauses = _leading_pause(sound, levels), _leading_pause(sound[::-1], levels[::-1])
    at_both_ends = abs(pauses[0].level_db - pauses[1].level_db) < _SAME_DB
    lead, tail = (pause.frames * (pause.is_noise or at_both_ends) for pause in pauses)
    start, stop = (first + lead) * _FRAME, (last + 1 - tail) * _FRAME
    return slice(int(start) if lead else 0, int(stop) if tail else len(samples))


def _leading_pause(samples: Waveform, levels: NDArray[np.floating]) -> _Pause:
    """Find the background before the speech, less a margin. Levels are in dB below the loudest."""
    edge = np.median(levels[:_SHORT_PAUSE])
    clear = int(np.argmax(levels >= np.clip(edge + _RISE_DB, -_BABBLE_BELOW_DB, -_RISE_DB / 2)))
    if clear < _SHORT_PAUSE or edge > -_NOISE_BELOW_DB:
        return _Pause()
    before = samples[: clear * _FRAME]
    power = power_spectrogram(np.pad(before - before.mean(), _SIZE // 2, "reflect"), _SIZE, _FRAME)[:clear]
    power /= power.max() + 1e-30
    bands = 10 * np.log10(_windows(power @ mel_filters(_BANDS, _SIZE), _BLUR).mean(-1) + 1e-12)
    bands = np.maximum(bands, bands.max() - 50)  # an empty band holds only leakage
    low, middle, high = np.percentile(bands[levels[:clear] < edge + _RISE_DB], [25, 50, 75], axis=0)
    deviations, excess = ((high - low) / 1.35).clip(min=1), bands - middle
    weak = excess > _DEVIATIONS * deviations
    lasting = _windows((weak & (excess > _RISE_DB)).any(1), _CLICK + 1).all(-1)
    onset = min([clear, *np.flatnonzero(lasting)[:1]])
    for frame in np.flatnonzero(weak[:onset].any(1))[::-1]:
        onset = frame if onset - frame <= _CLOSURE else onset
    if onset < _SHORT_PAUSE:
        return _Pause()
    level, is_long = np.median(levels[:onset]), onset >= _LONG_PAUSE
    throughout = np.percentile(levels, 2) > level - _DIP_DB
    steady = np.median(deviations) < _NOISE_DEVIATION_DB
    if is_noise := steady and fine_flatness_db(power[:onset]) > _NOISE_FLATNESS_DB:
        is_background = level < -_NOISE_BELOW_DB and (is_long or throughout)
    else:
        is_background = level < -_BABBLE_BELOW_DB and is_long and throughout
    return _Pause(int(onset) - _MARGIN, float(level), bool(is_noise)) if is_background else _Pause()


def _windows(frames: NDArray, length: int) -> NDArray:
    """Each frame amid its neighbours, along a last axis. The first and last frames repeat."""
    places = np.arange(len(frames))[:, None] + np.arange(length) - length // 2
    return np.moveaxis(frames[places.clip(0, len(frames) - 1)], 1, -1)
