"""Augmentations by name, such as "noise=10:30", applied one after another."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from protovox.audio.clip import RATE, Waveform
from protovox.audio.transforms import waveform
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
}
_SPELLINGS = {name.replace("-", ""): name for name in (*KINDS, SPECAUGMENT)} | {"reverberation": "reverb"}


@dataclass(frozen=True)
class Step:
    """One named augmentation of a chain."""

    name: str
    span: Span | None = None  # its parameter is drawn uniformly from this

    def apply(self, samples: Waveform, rng: np.random.Generator) -> tuple[Waveform, dict[str, str]]:
        """Return the augmented audio, and the parameters that were drawn as manifest columns."""
        if self.name == SPECAUGMENT:
            drawn = SpecAugment.draw(len(samples) / RATE, rng)
            return drawn.on_audio(samples), drawn.columns(len(samples) / RATE)
        kind = KINDS[self.name]
        value = round(rng.uniform(*(self.span or kind.default or self._span_for(samples))), 4)
        return kind.apply(samples, value, rng), {kind.column: f"{value:.10g}"}

    def _span_for(self, samples: Waveform) -> Span:
        if self.name == "time-shift":
            return 0, min(0.5, len(samples) / RATE / 2)
        snr_db = 20 * np.log10((samples.std() + 1e-20) / (NOISE_SHARE * np.abs(samples).max() + 1e-20))
        return float(snr_db), float(snr_db)


def parse(names: str | Sequence[str]) -> list[Step]:
    """Read steps from texts such as "noise", "speed=1.1" or "time-shift,noise=10:30"."""
    texts = ",".join([names] if isinstance(names, str) else names).split(",")
    return [_step(text.strip()) for text in [text for text in texts if text.strip()] or [""]]


def _step(text: str) -> Step:
    typed, has_value, value = text.partition("=")
    name = _SPELLINGS.get(typed.strip().lower().replace("-", "").replace("_", ""))
    if name is None:
        hint = " Decimals take a point, as in speed=0.9." if text[:1].isdigit() else ""
        raise InputError(f"--with takes {', '.join(KINDS)} or {SPECAUGMENT}, not {quoted(typed)}.{hint}")
    if not has_value:
        return Step(name)
    if name == SPECAUGMENT:
        raise InputError(f"{SPECAUGMENT} takes no value. Use --with {SPECAUGMENT}.")
    try:
        numbers = [float(part) for part in value.split(":", 1)]
    except ValueError:
        numbers = [np.nan]
    low, high = KINDS[name].limits
    if not all(low <= number <= high for number in numbers):
        raise InputError(
            f"{name} takes {KINDS[name].unit} from {low} to {high}, as {name}=VALUE or {name}=LOW:HIGH, "
            f"not {quoted(value)}."
        )
    return Step(name, (min(numbers), max(numbers)))


def clip_rng(samples: Waveform, seed: int, copy: int = 0, step: int = 0) -> np.random.Generator:
    """Seed a generator from the audio, so that a clip gets the same draw in any corpus and any order."""
    return np.random.default_rng([seed, copy, step, zlib.crc32(samples.tobytes())])


def apply_chain(
    steps: Sequence[Step], samples: Waveform, seed: int, copy: int = 0, taken: Collection[str] = ()
) -> tuple[Waveform, dict[str, str]]:
    """Return the augmented audio, and all drawn parameters under column names that are not `taken`."""
    columns: dict[str, str] = {}
    for number, step in enumerate(steps):
        samples, drawn = step.apply(samples, clip_rng(samples, seed, copy, number))
        for name, value in drawn.items():
            columns[free_name(name, {*taken, *columns})] = value
    return samples, columns


def free_name(name: str, taken: Collection[str]) -> str:
    """Return the name, with a number added if it is taken."""
    return next(new for new in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if new not in taken)
