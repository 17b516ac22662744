"""Mel-frequency cepstral coefficients, in 25 ms frames every 10 ms."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from protovox.audio.clip import Waveform
from protovox.audio.spectra import mel_filters, power_spectrogram

CEPSTRA = 13
_FRAME, _HOP, _BANDS = 400, 160, 40
_FLOOR = np.float32(1e-8)  # 60 dB below white noise at the level that `prepare` sets


def mfcc(samples: Waveform, derivatives: int) -> NDArray[np.float32]:
    """The coefficients and their first few derivatives in time. Shape: (frames, 1 + derivatives, CEPSTRA)."""
    power = power_spectrogram(np.pad(samples, _FRAME // 2, mode="reflect"), _FRAME, _HOP)
    logs = np.log(power @ mel_filters(_BANDS, _FRAME) + _FLOOR)
    orders = [scipy.fft.dct(logs, norm="ortho")[:, :CEPSTRA]]
    nearby = (np.arange(len(logs)) + np.arange(-2, 3)[:, None]).clip(0, len(logs) - 1)
    for _ in range(derivatives):  # the slope of a line through five frames
        frames = orders[-1][nearby]
        orders.append((2 * (frames[4] - frames[0]) + frames[3] - frames[1]) / 10)
    return np.stack(orders, axis=1)
