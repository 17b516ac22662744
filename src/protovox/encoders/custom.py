"""A user's own function or torch module as an encoder."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from protovox.audio.clip import RATE, Waveform
from protovox.encoders.base import ClipEncoder, Frames
from protovox.encoders.pooling import at_level, prepare
from protovox.errors import InputError

EncoderObject = Callable[[Any], Any]

PREFIX = "python:"  # of an object's name in reports and stored files
_PROBE_S = (2, 3)  # two lengths of a test sound show which axis of the output is time
_CONTRACT = "It must return one embedding, of shape (width,), or frames, of shape (frames, width)."


class ObjectName(str):
    """The name of an encoder object. In memory it holds the object too, so a fitted model can use it."""

    source: EncoderObject

    @classmethod
    def of(cls, source: EncoderObject) -> "ObjectName":
        """Name a function by its own name, and any other object by its class."""
        name = cls(PREFIX + getattr(source, "__name__", type(source).__name__))
        name.source = source
        return name

    def __deepcopy__(self, memo: object) -> "ObjectName":
        return self


class CustomEncoder(ClipEncoder):
    """Wraps a function of a 16 kHz array (samples,), or a torch module of a tensor (1, samples).

    The object returns one embedding, or frames, whose mean and standard deviation become the embedding.
    Its output on a test sound is recorded as `weights`, so that stored embeddings of different objects are
    not compared. That cannot prove two objects equal, so nothing is cached.
    """

    def __init__(self, source: EncoderObject) -> None:
        self.source, self.name = source, ObjectName.of(source)
        short, long = (self._call(_test_sound(seconds)) for seconds in _PROBE_S)
        self._frame_width, self._pools = short.shape[1], len(long) > 1
        self._check_width(long)
        self.width = self._frame_width * (2 if self._pools else 1)
        digest = hashlib.sha256(short.tobytes() + long.tobytes()).hexdigest()
        self.settings = {"encoder": self.name, "weights": digest, "cached": False}

    def frames(self, windows: Sequence[Waveform]) -> Frames:
        """Return the object's frames. One embedding counts as one frame."""
        outputs = [self._checked_call(window) for window in windows]
        return Frames([torch.from_numpy(np.concatenate(outputs))], list(map(len, outputs)))

    def embed(self, clips: Sequence[Waveform]) -> NDArray[np.float32]:
        """Embed each clip, trimmed and levelled as for every encoder. Shape: (clips, 1, width)."""
        outputs = (self._checked_call(prepare(clip)) for clip in clips)
        return np.stack([np.hstack([x.mean(0), x.std(0)])[None] if self._pools else x for x in outputs])

    def _checked_call(self, samples: Waveform) -> NDArray[np.float32]:
        output, clip = self._call(samples), f"a clip of {len(samples) / RATE:.2f} s"
        self._check_width(output)
        if len(output) > 1 and not self._pools:
            raise InputError(
                f"The encoder {self.name} returned {len(output)} rows for {clip}, but one embedding for "
                "shorter audio. Make it return one embedding for a clip of any length."
            )
        if not np.isfinite(output).all():
            raise InputError(
                f"The encoder {self.name} returned NaN or infinity for {clip}. Make it return finite "
                "numbers for every clip, including short and silent ones."
            )
        return output

    def _check_width(self, output: NDArray[np.float32]) -> None:
        if output.shape[1] != self._frame_width:
            raise InputError(
                f"The last axis of what the encoder {self.name} returns has {self._frame_width} numbers for "
                f"one clip and {output.shape[1]} for another. {_CONTRACT} If that axis is time, transpose it."
            )

    @torch.no_grad()
    def _call(self, samples: Waveform) -> NDArray[np.float32]:
        """Shapes: (samples,) -> (frames, width)."""
        is_module = isinstance(self.source, torch.nn.Module)
        try:
            output = _run_module(self.source, samples) if is_module else self.source(samples.copy())
        except Exception as error:
            given = f"tensor (1, {len(samples)})" if is_module else f"NumPy array ({len(samples)},)"
            error.add_note(f"Protovox gave the encoder {self.name} 16 kHz audio as a {given}.")
            raise
        array = output.float().numpy(force=True) if isinstance(output, torch.Tensor) else output
        if not (hasattr(array, "__array__") or isinstance(array, list)):
            raise InputError(f"The encoder {self.name} returned a {type(output).__name__}. {_CONTRACT}")
        array = np.asarray(array)
        if not array.size or not array.ndim or set(array.shape[:-2]) - {1}:
            raise InputError(f"The encoder {self.name} returned the shape {array.shape}. {_CONTRACT}")
        return array.reshape(-1, array.shape[-1]).astype(np.float32)


def _run_module(module: Any, samples: Waveform) -> object:
    """Run it on its own device, in evaluation mode, and leave its mode as it was."""
    like = next((weight for weight in module.parameters() if weight.is_floating_point()), torch.empty(0))
    training = [part for part in module.modules() if getattr(part, "training", False)]
    try:
        for part in training:
            part.training = False
        return module(torch.tensor(samples[None]).to(like))
    finally:
        for part in training:
            part.training = True


def _test_sound(seconds: int) -> Waveform:
    """A gliding buzz in a little noise, so that pitch trackers and spectra both find something."""
    time = np.arange(seconds * RATE) / RATE
    buzz = (120 * time + 10 * time**2) % 1
    return at_level((buzz + np.random.default_rng(0).normal(0, 0.02, len(time))).astype(np.float32))
