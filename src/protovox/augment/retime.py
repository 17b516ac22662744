"""Changing when things are said, but not their pitch."""

from collections.abc import Sequence

import numpy as np

from protovox.audio.clip import Waveform
from protovox.audio.spectra import hann

_HOP = 256  # half a frame
_SLACK = 128  # either way, so a whole period of a voice at 63 Hz


def retime(samples: Waveform, before: Sequence[int], after: Sequence[int]) -> Waveform:
    """Move each sample position in `before` to that in `after`, and those between in proportion.

    This is WSOLA: overlapping frames are taken from about the right place, each where it best continues the
    one before it.
    """
    frames, margin = after[-1] // _HOP + 2, _HOP + _SLACK
    padded = np.pad(samples, (margin, 2 * margin + _HOP))
    starts = np.interp(np.arange(frames) * _HOP, after, before).round().astype(int) + _SLACK
    result, window = np.zeros((frames + 1) * _HOP, dtype=np.float32), hann(2 * _HOP)
    energy = np.append(0, np.cumsum(padded**2, dtype=np.float64))
    scale = np.sqrt(energy[2 * _HOP :] - energy[: -2 * _HOP] + 1e-12)  # of the frame at each sample
    taken = starts[0]
    for frame, start in enumerate(starts.tolist()):
        if frame:
            sequel = padded[taken + _HOP : taken + 3 * _HOP]
            nearby = padded[start - _SLACK : start + _SLACK + 2 * _HOP]
            fits = np.correlate(nearby, sequel) / scale[start - _SLACK : start + _SLACK + 1]
            taken = start - _SLACK + int(fits.argmax())
        result[frame * _HOP : (frame + 2) * _HOP] += padded[taken : taken + 2 * _HOP] * window
    return result[_HOP : _HOP + after[-1]]
