"""Transforms of 16 kHz waveforms. Their parameters are drawn by the caller."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import soxr
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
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


def add_noise(samples: Waveform, snr_db: float, rng: np.random.Generator) -> Waveform:
    """Add white noise at the given ratio to the clip's mean power."""
    level = np.float32(samples.std() * 10 ** (-snr_db / 20))
    return samples + level * rng.standard_normal(len(samples), dtype=np.float32)


def time_shift(samples: Waveform, shift_s: float) -> Waveform:
    """Move the signal later; what leaves at the end comes back at the start."""
    return np.roll(samples, round(shift_s * RATE))


def low_pass(samples: Waveform, cutoff_hz: float) -> Waveform:
    """Remove what lies above the cut-off, with a raised-cosine edge of 10% and no delay."""
    size = scipy.fft.next_fast_len(len(samples) + RATE // 20, real=True)
    edge = ((np.fft.rfftfreq(size, 1 / RATE) / cutoff_hz - 0.95) / 0.1).clip(0, 1)
    spectrum = scipy.fft.rfft(samples, size) * np.cos(edge * np.pi / 2) ** 2
    return scipy.fft.irfft(spectrum, size)[: len(samples)].astype(np.float32)


def change_speed(samples: Waveform, factor: float) -> Waveform:
    """Play the clip so many times faster, which also raises its pitch."""
    return soxr.resample(np.pad(samples, (0, max(0, 4 - len(samples)))), RATE * factor, RATE)


def shift_pitch(samples: Waveform, semitones: float) -> Waveform:
    """Raise the pitch, and the formants with it, but keep the length."""
    factor = 2 ** (semitones / 12)
    longer = retime(samples, [0, len(samples)], [0, round(len(samples) * factor) + 4])
    return change_speed(longer, factor)[: len(samples)]


def reverberate(samples: Waveform, rt60_s: float, rng: np.random.Generator) -> Waveform:
    """Add a room whose echoes fall by 60 dB in `rt60_s`. The length and the mean power stay as they were.

    The echoes are decaying noise, with as much energy as the direct sound at an RT60 of half a second.
    """
    seconds = np.arange(round(rt60_s * RATE), dtype=np.float32) / RATE
    response = rng.standard_normal(len(seconds), dtype=np.float32) * 10 ** (-3 * seconds / rt60_s)
    response *= np.float32(np.sqrt(rt60_s / 0.5)) / np.linalg.norm(response)
    response[0] = 1
    return convolve(samples, response)


def convolve(samples: Waveform, response: NDArray[np.floating]) -> Waveform:
    """Apply an impulse response. The length and the mean power stay as they were."""
    size = scipy.fft.next_fast_len(len(samples) + len(response), real=True)
    spectrum = scipy.fft.rfft(samples, size) * scipy.fft.rfft(response, size)
    wet = scipy.fft.irfft(spectrum, size)[: len(samples)]
    return wet * np.float32(np.linalg.norm(samples) / (np.linalg.norm(wet) + 1e-20))
