"""What lies between a speaker and a recording: telephones, codecs, rooms and background sound."""

import io
from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
import scipy.fft
import soundfile
import soxr
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.audio.transforms.waveform import change_speed, convolve

_LINE_RATE = 8000
_OPUS_KBIT_S = 6, 256  # what libsndfile's compression levels of 1 and 0 stand for
_TALKER_SPEEDS = 0.8, 1.25, 0.9, 1.4, 0.72, 1.12
_TALKER_SAMPLES = 6 * RATE
_TALKERS = 3, 8  # in one babble: the least, and one more than the most


def filtered(samples: Waveform, gain: Callable[[NDArray[np.floating]], NDArray[np.floating]]) -> Waveform:
    """Multiply each frequency by a gain, which is a function of hertz, without delay."""
    size = scipy.fft.next_fast_len(len(samples) + RATE // 20, real=True)
    gains = gain(np.fft.rfftfreq(size, 1 / RATE).clip(1)).astype(np.float32)
    return scipy.fft.irfft(scipy.fft.rfft(samples, size) * gains, size)[: len(samples)]


def telephone(
    samples: Waveform, top_hz: float, bottom_hz: float = 300, order: int = 6, coding: str = "ULAW"
) -> Waveform:
    """Keep the telephone's band, and code it at 8 kHz: by default with the mu-law of G.711."""
    band = filtered(
        samples, lambda hz: (1 + (bottom_hz / hz) ** (2 * order) + (hz / top_hz) ** (4 * order)) ** -0.5
    )
    narrow = soxr.resample(np.pad(band, (0, 4)), RATE, _LINE_RATE)
    return soxr.resample(_coded(narrow, _LINE_RATE, "WAV", coding), _LINE_RATE, RATE)[: len(samples)]


def opus(samples: Waveform, kbit_s: float) -> Waveform:
    """Encode the clip with Opus, the codec of most calls over the internet, and decode it again."""
    return _coded(samples, RATE, "OGG", "OPUS", float(np.interp(kbit_s, _OPUS_KBIT_S, (1, 0))))


def _coded(samples: Waveform, rate: int, container: str, coding: str, level: float | None = None) -> Waveform:
    """Code the clip in memory at half of full scale, so that its own level does not matter."""
    scale, file = np.float32(2 * np.abs(samples).max()), io.BytesIO()
    if not scale:
        return samples
    padded = np.pad(samples / scale, (0, rate // 25))  # codecs work on whole frames
    with soundfile.SoundFile(file, "w", rate, 1, coding, format=container, compression_level=level) as sound:
        for start in range(0, len(padded), rate):
            sound.write(padded[start : start + rate])
    file.seek(0)
    return soundfile.read(file, len(samples), dtype="float32")[0] * scale


def in_room(samples: Waveform, response: Waveform) -> Waveform:
    """Apply a measured impulse response, without the delay before its direct sound."""
    direct = int(np.argmax(np.abs(response) >= np.abs(response).max() / 4))
    return convolve(samples, response[max(0, direct - RATE // 1000) :])


def mix(samples: Waveform, noise: Waveform, snr_db: float, rng: np.random.Generator) -> Waveform:
    """Add a random stretch of the noise, repeated if it is short, at this ratio to the clip's mean power."""
    spare = len(noise) - len(samples)
    start = rng.integers(spare + 1 if spare >= 0 else len(noise))
    stretch = noise.take(np.arange(start, start + len(samples)), mode="wrap")
    return samples + _unit(stretch) * np.float32(samples.std() * 10 ** (-snr_db / 20))


def as_talkers(clips: Sequence[Waveform]) -> list[Waveform]:
    """Turn clips into other voices by playing them faster or slower."""
    speech = [clip[speech_span(clip)][:_TALKER_SAMPLES] for clip in clips]
    count = max(len(clips), len(_TALKER_SPEEDS))
    return [
        change_speed(clip, speed)
        for clip, speed, _ in zip(cycle(speech), cycle(_TALKER_SPEEDS), range(count))
    ]


def add_babble(
    samples: Waveform, snr_db: float, rng: np.random.Generator, talkers: Sequence[Waveform] = ()
) -> Waveform:
    """Add three to seven equally loud voices. Without `talkers`, they are made of the clip itself."""
    talkers, babble = talkers or as_talkers([samples]), np.zeros_like(samples)
    for _ in range(rng.integers(*_TALKERS)):
        done = 0
        while done < len(samples):
            talker = talkers[int(rng.integers(len(talkers)))]
            start = 0 if done else rng.integers(len(talker))
            piece = talker[start : start + len(samples) - done]
            babble[done : done + len(piece)] += piece / np.float32(talker[:_TALKER_SAMPLES].std() + 1e-10)
            done += len(piece)
    return mix(samples, babble, snr_db, rng)


def _unit(samples: Waveform) -> Waveform:
    return (samples - samples.mean()) / np.float32(samples.std() + 1e-20)
