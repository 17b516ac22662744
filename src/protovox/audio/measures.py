"""Direct measures of a signal. None depends on its level."""

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.spectra import power_spectrogram

_FRAME = RATE // 100
_SPEECH_RANGE_DB = 35
_MARGIN_FRAMES = 5


def speech_span(samples: Waveform) -> slice:
    """The clip without the silence at either end: 10 ms frames within 35 dB of the loudest, and 50 ms more."""
    frames = len(samples) // _FRAME
    if frames < 2:
        return slice(0, len(samples))
    power = samples[: frames * _FRAME].reshape(frames, _FRAME).var(axis=1)
    loud = np.flatnonzero(power >= power.max() * 10 ** (-_SPEECH_RANGE_DB / 10))
    start, stop = (loud[0] - _MARGIN_FRAMES) * _FRAME, (loud[-1] + 1 + _MARGIN_FRAMES) * _FRAME
    return slice(max(0, int(start)), min(len(samples), int(stop)))


def clipped_share(samples: NDArray[np.floating]) -> float:
    """Share of samples on a flat top: next to another within 0.1% of the same extreme.

    Takes one channel at the source's own rate, since resampling rounds the flat tops off.
    """
    flat = 0
    for extreme in (samples >= 0.999 * samples.max(), samples <= 0.999 * samples.min()):
        flat += np.count_nonzero(extreme[1:] & extreme[:-1])
    return flat / len(samples) if samples.max() > samples.min() else 0.0


def bandwidth_and_snr(samples: Waveform) -> tuple[float, float]:
    """The frequency in Hz above which the clip is empty, and its loud frames over its noise floor in dB."""
    power = power_spectrogram(samples, 512, 256) + np.float32(1e-20)
    spectrum = 10 * np.log10(power.mean(axis=0))
    bandwidth = np.flatnonzero(spectrum >= spectrum.max() - 60)[-1] * RATE / 512
    frames = 10 * np.log10(power.sum(axis=1))
    return float(bandwidth), float(frames.max() - np.percentile(frames, 5))
