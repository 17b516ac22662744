"""The frames of recordings and of examples, from the cache where possible."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from protovox.audio.clip import RATE, Clip, Waveform
from protovox.audio.decode import decode
from protovox.encoders.base import FrameEncoder
from protovox.encoders.executor import Batch, run_cached
from protovox.encoders.hardware import Device
from protovox.encoders.load import DEFAULT_ENCODER, load_encoder
from protovox.encoders.model_files import is_model
from protovox.encoders.pooling import at_level, in_batches
from protovox.encoders.pretrained.checkpoint import read_config
from protovox.encoders.pretrained.whisper import FRAME
from protovox.errors import InputError
from protovox.recognition.spotting.dtw import Values
from protovox.storage.atomic import StrPath
from protovox.text import printable

RECIPE = (
    "frames to search, level 0.05, margins, normalised, float16"  # in the cache key: change it with `_encode`
)
_DEPTH = 5 / 6  # of the way up the encoder, where frames tell most about the speech sounds
_BEFORE, _PAUSE, _AFTER = RATE, RATE // 10, RATE * 3 // 10  # samples around an example
_SHORT, _MARGIN_FRAMES = RATE * 3 // 2, 25  # a shorter recording is encoded with a pause on each side


def search_encoder(model: StrPath | None, device: Device) -> FrameEncoder:
    """Load Whisper up to the one layer whose frames are searched."""
    name = str(model or DEFAULT_ENCODER)
    config = {} if is_model(name) else read_config(name)
    if config.get("model_type") != "whisper":
        raise InputError(f"Search needs a Whisper checkpoint, and {printable(name)} is none. Leave it out.")
    return load_encoder(name, device, [round(_DEPTH * config["encoder_layers"])])


@cache
def general_speech() -> Waveform:
    """Return half a minute of synthetic sentences, which scripts/make_background_speech.py made."""
    return decode(Clip(Path(__file__).with_name("background.opus"))).samples


def frames_of(encoder: FrameEncoder, windows: Iterable[Waveform]) -> Iterator[Values]:
    """Encode all the windows, and then give each one's frames in turn. Shape of each: (frames, width)."""
    packed: dict[int, Values] = {}
    requests = ((window, {row: None}) for row, window in enumerate(windows))
    run_cached(encoder, _encode, requests, encoder.settings | {"recipe": RECIPE}, packed.__setitem__)
    halves = (packed.pop(row).view(np.float16).reshape(-1, encoder.width) for row in range(len(packed)))
    return (torch.tensor(each).float().numpy() for each in halves)  # NumPy converts much more slowly


def frames_in_context(encoder: FrameEncoder, examples: Sequence[Waveform], speech: Waveform) -> list[Values]:
    """Encode each example between two pieces of `speech`, and return the frames of the example alone.

    Whisper's frames depend on their place in the window, on their neighbours, and on the language around
    them. Those of a word that is encoded by itself match the same word in running speech much less well.
    """
    windows = []
    for example in examples:
        rng = np.random.default_rng(len(example))  # so that no example depends on the others
        other = at_level(speech.take(rng.integers(len(speech)) + np.arange(_BEFORE + _AFTER), mode="wrap"))
        pause = _hiss(_PAUSE)
        windows.append(np.concatenate([other[:_BEFORE], pause, example, pause, other[_BEFORE:]]))
    own = slice((_BEFORE + _PAUSE) // FRAME, -(_PAUSE + _AFTER) // FRAME)
    return [frames[own].copy() for frames in frames_of(encoder, windows)]


@torch.inference_mode()
def _encode(encoder: FrameEncoder, batch: Batch) -> list[Values]:
    """The cache holds 32-bit numbers, so each of those carries two 16-bit ones."""
    margins = [_MARGIN_FRAMES * (len(window) < _SHORT) for window, _ in batch]
    pauses = (_hiss(margin * FRAME) for margin in margins)
    windows = [np.concatenate([p, at_level(w), p]) for (w, _), p in zip(batch, pauses, strict=True)]
    packed = []
    for _, frames in in_batches(encoder, windows):
        normal = functional.layer_norm(frames.layers[0], [encoder.width]).half().cpu()
        packed += [each.numpy().view(np.float32) for each in normal.split(frames.lengths)]
    return [each[margin : len(each) - margin] for each, margin in zip(packed, margins, strict=True)]


def _hiss(samples: int) -> Waveform:
    """A pause, 44 dB below the speech."""
    return np.float32(3e-4) * np.random.default_rng(0).standard_normal(samples, np.float32)
