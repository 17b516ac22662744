"""Direct measures of a signal. None depends on its level."""

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.audio.spectra import mel_filters, power_spectrogram

SPECTRUM_BANDS = 64


def clipped_share(samples: NDArray[np.floating]) -> float:
    """Return the share of samples on a flat top, next to another within 0.1% of the same extreme.

    Takes one channel at the source's own rate, since resampling rounds the flat tops off.
    """
    flat = 0
    for extreme in (samples >= 0.999 * samples.max(), samples <= 0.999 * samples.min()):
        flat += int(np.count_nonzero(extreme[1:] & extreme[:-1]))
    return flat / len(samples) if samples.max() > samples.min() else 0.0


def bandwidth_and_snr(samples: Waveform) -> tuple[float, float]:
    """Return the frequency in Hz above which the clip is empty, and its peak over its noise floor in dB."""
    power = power_spectrogram(samples, 512, 256) + np.float32(1e-20)
    spectrum = 10 * np.log10(power.mean(axis=0))
    bandwidth = np.flatnonzero(spectrum >= spectrum.max() - 60)[-1] * RATE / 512
    frames = 10 * np.log10(power.sum(axis=1))
    return float(bandwidth), float(frames.max() - np.percentile(frames, 5))


def long_term_spectrum(samples: Waveform) -> NDArray[np.float32]:
    """Average the mel spectra of the loudest third (the voice) and of the quietest fifth (the room).

    In dB, where white noise as strong as the speech would be 0. Shape: (2, `SPECTRUM_BANDS`).
    """
    speech = samples[speech_span(samples)]
    power = power_spectrogram((speech - speech.mean()) / max(speech.std(), 1e-12), 512, 256)
    filters = mel_filters(SPECTRUM_BANDS, 512)
    levels = 10 * np.log10(power @ filters / (192 * filters.sum(axis=0)) + 1e-8)  # 192: the window's energy
    levels = levels[np.argsort(levels.mean(axis=1))]
    return np.stack([levels[len(levels) * 2 // 3 :].mean(0), levels[: max(1, len(levels) // 5)].mean(0)])
