"""Whisper's last layer, continued from the lower layers that have just given the embeddings."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protovox.audio.clip import Waveform
from protovox.encoders.base import Frames
from protovox.encoders.dense import ROW_STEP
from protovox.encoders.pretrained.attention import Windows
from protovox.encoders.pretrained.checkpoint import read_config
from protovox.encoders.pretrained.whisper import WhisperEncoder

_MOST_BYTES = 128 << 20  # of remembered frames: about 20 minutes of speech in Whisper-base


class WhisperTop(WhisperEncoder):
    """The last layer of the checkpoint that `lower` has the lower layers of.

    From now on it remembers the latest windows that `lower` encodes, and runs only its upper layers on those.
    Its frames are the same either way.
    """

    def __init__(self, lower: WhisperEncoder) -> None:
        depth = read_config(model := str(lower.settings["encoder"]))["encoder_layers"]
        super().__init__(model, lower.device, [depth], lower.dtype, lower.blocks)
        self._known, self._bytes, self._lock = OrderedDict[bytes, Tensor](), 0, Lock()
        self._done = len(lower.blocks)
        self._lower, lower.listener = lower, self._remember

    def forget(self) -> None:
        """Drop the remembered frames, and remember no more."""
        self._lower.listener, self._bytes = None, 0
        self._known.clear()

    @torch.inference_mode()
    def frames(self, windows: Sequence[Waveform]) -> Frames:
        """Encode windows as they are, without padding."""
        states = [self._known.get(_key(window)) for window in windows]
        new = [window for window, state in zip(windows, states, strict=True) if state is None]
        known = [state for state in states if state is not None]
        encoded = iter(_each(super().frames(new)) if new else ())
        continued = iter(self._continue(known) if known else ())
        tops = [next(encoded if state is None else continued) for state in states]
        return Frames([torch.cat(tops)], [len(top) for top in tops])

    def _continue(self, states: list[Tensor]) -> Sequence[Tensor]:
        lengths = [len(state) for state in states]
        spare = -sum(lengths) % ROW_STEP
        x = functional.pad(torch.cat(states), (0, 0, 0, spare))
        packed = Windows([*lengths, spare] if spare else lengths, self.heads)
        for block in self.blocks[self._done :]:
            x = block(x, packed)
        return x[: sum(lengths)].split(lengths)

    def _remember(self, windows: Sequence[Waveform], frames: Frames) -> None:
        states = {_key(window): state.clone() for window, state in zip(windows, _each(frames), strict=True)}
        with self._lock:
            self._bytes += sum(state.nbytes for key, state in states.items() if key not in self._known)
            self._known.update(states)
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._known.popitem(last=False)[1].nbytes


def _each(frames: Frames) -> Sequence[Tensor]:
    return frames.layers[-1].split(frames.lengths)


def _key(window: Waveform) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(window).data).digest()
