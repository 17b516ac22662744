"""The random channels that `fit` degrades copies of its clips with."""

import numpy as np

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.audio.transforms.channels import add_babble, filtered, mix, telephone
from protovox.audio.transforms.waveform import change_speed, convolve

KINDS = "babble", "room", "telephone", "babble", "room", "noise"  # copies take these in turn
_CODINGS = "ULAW", "GSM610", "GSM610", "IMA_ADPCM", "PCM_16"
_TALKER_SPEEDS = 0.6, 0.7, 0.8, 0.9, 1.1, 1.25, 1.4, 1.6
_ALSO = 0.2  # the chance of a mild room, and of mild noise, beside the main degradation


def degrade(samples: Waveform, kind: str, rng: np.random.Generator) -> Waveform:
    """Pass the clip through a random channel whose main degradation is of this kind."""
    if kind == "room" or rng.random() < _ALSO:
        samples = random_room(samples, rng.uniform(0.25, 1.2 if kind == "room" else 0.5), rng)
    if kind == "babble":
        samples = add_babble(samples, rng.uniform(0, 15), rng, _own_talkers(samples))
    if kind == "noise" or rng.random() < _ALSO:
        noise = _coloured(rng.standard_normal(len(samples), dtype=np.float32), rng, rng.uniform(-6, 0), 4)
        samples = mix(samples, noise, rng.uniform(0, 20) if kind == "noise" else rng.uniform(15, 35), rng)
    if rng.random() < 0.5:  # another microphone
        samples = _coloured(samples, rng, 0, 3)
    if kind == "telephone":
        band = rng.uniform(3000, 3800), rng.uniform(200, 400), int(rng.integers(2, 9))
        samples = telephone(samples, *band, _CODINGS[rng.integers(len(_CODINGS))])
    return samples


def _own_talkers(samples: Waveform) -> list[Waveform]:
    """The clip at other speeds, half of them backwards, so that no other clip gets into its copy."""
    speech = samples[speech_span(samples)][: 10 * RATE]
    return [change_speed(speech[:: (-1) ** n].copy(), speed) for n, speed in enumerate(_TALKER_SPEEDS)]


def _coloured(samples: Waveform, rng: np.random.Generator, db_an_octave: float, ripple_db: float) -> Waveform:
    """Tilt the spectrum, and raise or lower each octave from 62 Hz up at random."""
    octaves = np.arange(8)
    gains = 10 ** ((db_an_octave * octaves + rng.normal(0, ripple_db, 8)) / 20)
    return filtered(samples, lambda hertz: np.interp(np.log2(hertz / 62.5), octaves, gains))


def random_room(samples: Waveform, rt60_s: float, rng: np.random.Generator) -> Waveform:
    """Add echoes that grow denser with time and die sooner at high frequencies, at a random distance."""
    seconds = np.arange(round(rt60_s * RATE), dtype=np.float32) / RATE
    arrives = rng.random(len(seconds)) < 0.01 + (seconds / rng.uniform(0.005, 0.1)) ** 2
    echoes = rng.standard_normal(len(seconds), dtype=np.float32) * arrives
    echoes[: round(0.05 * RATE)] *= np.float32(rng.uniform(1, 3))
    low = filtered(echoes, lambda hertz: 1 / (1 + (hertz / 1500) ** 2))
    decay = 10 ** (-3 * seconds / rt60_s)
    response = low * decay + (echoes - low) * decay ** rng.uniform(1, 2)
    response *= np.float32(10 ** (rng.uniform(-3, 12) / 20) / (np.linalg.norm(response) + 1e-20))
    response[0] = 1
    tail = len(response) // 2 * int(rng.random() < 0.5)  # the recording may stop with the speech, or later
    return convolve(np.pad(samples, (0, tail)), response)
