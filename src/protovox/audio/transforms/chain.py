"""Augmentations by name, such as "noise=10:30", applied one after another."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protovox.audio.clip import RATE, Waveform
from protovox.audio.transforms import channels, waveform
from protovox.audio.transforms.sounds import Sounds
from protovox.audio.transforms.specaugment import Span, SpecAugment
from protovox.errors import InputError
from protovox.text import quoted

SPECAUGMENT = "specaugment"
NOISE_SHARE = 0.01  # the default noise's standard deviation, over the clip's peak


@dataclass(frozen=True)
class Transform:
    """An augmentation that has one parameter, with the column that records it and its allowed values."""

    column: str
    unit: str
    limits: Span
    default: Span | None  # None where it depends on the clip
    apply: Callable[[Waveform, float, np.random.Generator], Waveform]


def _fixed(transform: Callable[[Waveform, float], Waveform]) -> Callable[..., Waveform]:
    return lambda samples, value, _rng: transform(samples, value)


KINDS = {
    "time-shift": Transform("shift_s", "seconds", (-60, 60), None, _fixed(waveform.time_shift)),
    "noise": Transform("snr_db", "an SNR in dB", (-20, 80), None, waveform.add_noise),
    "speed": Transform("speed", "a factor", (0.5, 2), (0.9, 1.1), _fixed(waveform.change_speed)),
    "pitch": Transform("semitones", "semitones", (-12, 12), (-2, 2), _fixed(waveform.shift_pitch)),
    "reverb": Transform("rt60_s", "an RT60 in seconds", (0.05, 5), (0.2, 0.8), waveform.reverberate),
    "low-pass": Transform("cutoff_hz", "hertz", (100, 8000), (3000, 7000), _fixed(waveform.low_pass)),
    "telephone": Transform("band_top_hz", "hertz", (2000, 4000), (3400, 3400), _fixed(channels.telephone)),
    "codec": Transform("kbit_s", "kbit/s", (6, 128), (6, 16), _fixed(channels.opus)),
    "babble": Transform("babble_snr_db", "an SNR in dB", (-20, 80), (5, 20), channels.add_babble),
}
_OWN_SOUNDS = {"noise": "noise=PATH@LOW:HIGH", "babble": "babble=PATH@LOW:HIGH", "reverb": "reverb=PATH"}
_OWN_SNR_DB = 5, 20
_SPELLINGS = {name.replace("-", ""): name for name in (*KINDS, SPECAUGMENT)} | {"reverberation": "reverb"}


@dataclass(frozen=True)
class Step:
    """One named augmentation of a chain."""

    name: str
    span: Span | None = None  # its parameter is drawn uniformly from this
    sounds: Sounds | None = None  # the user's own noises, talkers or impulse responses

    def __str__(self) -> str:
        """The text that `parse_step` reads as this step, from any working folder."""
        parts = [str(self.sounds.root)] if self.sounds else []
        parts += ["{}:{}".format(*self.span)] if self.span else []
        return f"{self.name}={'@'.join(parts)}" if parts else self.name

    @property
    def needs_talkers(self) -> bool:
        """Whether this is babble that is made of the corpus's own clips."""
        return self.name == "babble" and self.sounds is None

    def apply(
        self, samples: Waveform, rng: np.random.Generator, talkers: Sequence[Waveform] = ()
    ) -> tuple[Waveform, dict[str, str]]:
        """Return the augmented audio, and the parameters that were drawn as manifest columns."""
        if self.name == SPECAUGMENT:
            drawn = SpecAugment.draw(len(samples) / RATE, rng)
            return drawn.on_audio(samples), drawn.columns(len(samples) / RATE)
        if self.name == "reverb" and self.sounds:
            name, response = self.sounds.draw(rng)
            return channels.in_room(samples, response), {"impulse_response": name}
        kind = KINDS[self.name]
        value = round(rng.uniform(*(self.span or kind.default or self._span_for(samples))), 4)
        columns = {kind.column: f"{value:.10g}"}
        if self.name == "babble":
            talkers = [self.sounds.draw(rng)[1] for _ in range(8)] if self.sounds else talkers
            return channels.add_babble(samples, value, rng, talkers), columns
        if self.sounds:
            name, noise = self.sounds.draw(rng)
            return channels.mix(samples, noise, value, rng), columns | {"noise_file": name}
        return kind.apply(samples, value, rng), columns

    def _span_for(self, samples: Waveform) -> Span:
        if self.name == "time-shift":
            return 0, min(0.5, len(samples) / RATE / 2)
        snr_db = 20 * np.log10((samples.std() + 1e-20) / (NOISE_SHARE * np.abs(samples).max() + 1e-20))
        return float(snr_db), float(snr_db)


def parse(names: str | Sequence[str]) -> list[Step]:
    """Read steps from texts such as "noise", "speed=1.1", "reverb=rooms/" or "time-shift,noise=10:30"."""
    texts = ",".join([names] if isinstance(names, str) else names).split(",")
    return [parse_step(text.strip()) for text in [text for text in texts if text.strip()] or [""]]


def parse_step(text: str) -> Step:
    """Read one step."""
    typed, has_value, value = text.partition("=")
    name = _SPELLINGS.get(typed.strip().lower().replace("-", "").replace("_", ""))
    if name is None:
        hint = " Decimals take a point, as in speed=0.9." if text[:1].isdigit() else ""
        raise InputError(f"--with takes {', '.join(KINDS)} or {SPECAUGMENT}, not {quoted(typed)}.{hint}")
    if not has_value:
        return Step(name)
    if name == SPECAUGMENT:
        raise InputError(f"{SPECAUGMENT} takes no value. Use --with {SPECAUGMENT}.")
    if name in _OWN_SOUNDS and not _numbers(value):
        path, _, snr = value.rpartition("@")
        if _exists(value):
            return Step(name, None if name == "reverb" else _OWN_SNR_DB, Sounds.find(value))
        if _exists(path) and name != "reverb":
            return Step(name, _span(name, snr), Sounds.find(path))
    return Step(name, _span(name, value))


def _numbers(value: str) -> list[float]:
    try:
        return [float(part) for part in value.split(":", 1)]
    except ValueError:
        return []


def _exists(path: str) -> bool:
    try:
        return bool(path) and Path(path).expanduser().exists()
    except (OSError, RuntimeError):  # too long a name, or an unknown user's home
        return False


def _span(name: str, value: str) -> Span:
    numbers, (low, high) = _numbers(value), KINDS[name].limits
    if not numbers or not all(low <= number <= high for number in numbers):
        own = f" Or give a file or folder that exists, as {_OWN_SOUNDS[name]}." if name in _OWN_SOUNDS else ""
        raise InputError(
            f"{name} takes {KINDS[name].unit} from {low} to {high}, as {name}=VALUE or {name}=LOW:HIGH, "
            f"not {quoted(value)}.{own}"
        )
    return min(numbers), max(numbers)


def clip_rng(samples: Waveform, seed: int, copy: int = 0, step: int = 0) -> np.random.Generator:
    """Seed a generator from the audio, so that a clip gets the same draw in any corpus and any order."""
    return np.random.default_rng([seed, copy, step, zlib.crc32(samples.tobytes())])


def apply_chain(
    steps: Sequence[Step],
    samples: Waveform,
    seed: int,
    copy: int = 0,
    taken: Collection[str] = (),
    talkers: Sequence[Waveform] = (),
) -> tuple[Waveform, dict[str, str]]:
    """Return the augmented audio, and all drawn parameters under column names that are not `taken`.

    Babble is made of the `talkers` or, without any, of the clip itself.
    """
    columns: dict[str, str] = {}
    for number, step in enumerate(steps):
        samples, drawn = step.apply(samples, clip_rng(samples, seed, copy, number), talkers)
        for name, value in drawn.items():
            columns[free_name(name, {*taken, *columns})] = value
    return samples, columns


def free_name(name: str, taken: Collection[str]) -> str:
    """Return the name, with a number added if it is taken."""
    return next(new for new in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if new not in taken)
