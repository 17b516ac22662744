"""Channels that imitate the one in which some clips were recorded, made of those clips' own sound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.audio.measures import SPECTRUM_BANDS, long_term_spectrum
from protovox.audio.spectra import hann, mel_filters
from protovox.audio.transforms.channels import add_babble, as_talkers, filtered, mix, opus, telephone
from protovox.audio.transforms.random_channel import random_room

_STAGES = "room", "filter", "background", "coding"  # in the order that sound passes them
_RT60_S, _SNR_DB = (0.3, 0.6, 1.0), (25, 17, 10, 3)
_FRAME = 2048  # of background sound: long enough to keep the texture of voices or music
_GAIN_DB = -60, 20


@dataclass(frozen=True)
class Effect:
    """One thing that a channel may do to speech."""

    stage: str
    name: str
    apply: Callable[[Waveform, np.random.Generator], Waveform]


def through(effects: Sequence[Effect], samples: Waveform, rng: np.random.Generator) -> Waveform:
    """Pass a clip through the effects. A stage draws the same random numbers, whatever the others are."""
    streams = dict(zip(_STAGES, rng.spawn(len(_STAGES)), strict=True))
    for effect in sorted(effects, key=lambda effect: _STAGES.index(effect.stage)):
        samples = effect.apply(samples, streams[effect.stage])
    return samples.astype(np.float32)


def plausible_effects(source: Sequence[Waveform], target: Sequence[Waveform]) -> list[Effect]:
    """List what may have made the `target` clips differ from the `source` clips."""
    theirs, ours = (np.mean([long_term_spectrum(clip)[0] for clip in clips], 0) for clips in (target, source))
    gains_db = (theirs - ours - np.median((theirs - ours)[8:32])).clip(*_GAIN_DB)
    quiet, talkers = _background(target), as_talkers(target)
    return [
        *(Effect("room", f"a room with an RT60 of {each:g} s", partial(_in_room, each)) for each in _RT60_S),
        Effect("filter", "its spectrum", partial(_equalised, gains_db)),
        *(Effect("background", f"its noise at {db} dB SNR", partial(_noisy, quiet, db)) for db in _SNR_DB),
        *(Effect("background", f"babble at {db} dB SNR", partial(_babbled, talkers, db)) for db in _SNR_DB),
        Effect("coding", "a telephone line", partial(_called, "ULAW")),
        Effect("coding", "a mobile telephone", partial(_called, "GSM610")),
        Effect("coding", "a lossy codec", _compressed),
        Effect("coding", "clipping", _clipped),
    ]


def _background(clips: Sequence[Waveform]) -> Waveform:
    """Join the quietest fifth of each clip's frames, each clip at one level, with cross-fades."""
    pieces = []
    for clip in clips:
        scaled = np.resize(clip - clip.mean(), max(len(clip), _FRAME)) / np.float32(clip.std() + 1e-20)
        frames = np.lib.stride_tricks.sliding_window_view(scaled, _FRAME)[:: _FRAME // 2]
        pieces.append(frames[np.sort(np.argsort(frames.var(1))[: max(1, len(frames) // 5)])])
    rising, falling = np.split(np.concatenate(pieces) * np.sqrt(hann(_FRAME)), 2, axis=1)
    return (rising + np.roll(falling, 1, axis=0)).ravel().astype(np.float32)


def _in_room(rt60_s: float, samples: Waveform, rng: np.random.Generator) -> Waveform:
    return random_room(samples, rt60_s * rng.uniform(0.75, 1.3), rng)


def _equalised(gains_db: NDArray[np.floating], samples: Waveform, _: np.random.Generator) -> Waveform:
    bands = mel_filters(SPECTRUM_BANDS, 512)
    centres = np.fft.rfftfreq(512, 1 / RATE) @ bands / bands.sum(0)
    return filtered(samples, lambda hertz: 10 ** (np.interp(hertz, centres, gains_db) / 20))


def _noisy(noise: Waveform, snr_db: float, samples: Waveform, rng: np.random.Generator) -> Waveform:
    return mix(samples, noise, snr_db + rng.uniform(-4, 4), rng)


def _babbled(
    talkers: Sequence[Waveform], snr_db: float, samples: Waveform, rng: np.random.Generator
) -> Waveform:
    return add_babble(samples, snr_db + rng.uniform(-4, 4), rng, talkers)


def _called(coding: str, samples: Waveform, _: np.random.Generator) -> Waveform:
    return telephone(samples, 3400, coding=coding)


def _compressed(samples: Waveform, rng: np.random.Generator) -> Waveform:
    return opus(samples, rng.uniform(6, 10))


def _clipped(samples: Waveform, rng: np.random.Generator) -> Waveform:
    limit = np.abs(samples).max() * rng.uniform(0.05, 0.3)
    return samples.clip(-limit, limit)
