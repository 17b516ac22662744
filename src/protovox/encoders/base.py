"""What every pretrained encoder offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from protovox.audio.clip import MAX_CLIP_S, RATE, Waveform
from protovox.errors import InputError

Layers = tuple[int, ...]


@dataclass(frozen=True)
class Frames:
    """This holds the frames of several windows of audio, end to end."""

    layers: list[torch.Tensor]  # each (all frames, width)
    lengths: list[int]  # frames of each window


class FrameEncoder(Protocol):
    """An encoder turns audio into frames. A window's frames never depend on the rest of its batch."""

    device: torch.device
    width: int
    layers: tuple[int, ...]
    content_layers: tuple[int, ...]
    voice_layers: tuple[int, ...]
    window_samples: int  # the longest window that it takes
    settings: dict[str, Any]  # everything that its frames depend on

    def frames(self, windows: Sequence[Waveform]) -> Frames:
        """Encode windows of at most `window_samples` each."""


class ClipEncoder(FrameEncoder):
    """An encoder that embeds each whole clip by itself, as one layer. It exists only in this process."""

    device = torch.device("cpu")
    layers = content_layers = voice_layers = (0,)
    window_samples = MAX_CLIP_S * RATE

    def checked(self, samples: Waveform) -> Waveform:
        """Return the clip, or raise an `InputError` if it must not be encoded."""
        return samples

    def embed(self, clips: Sequence[Waveform]) -> NDArray[np.float32]:
        """Return the clips' embeddings. Shape: (clips, 1, width)."""
        return self.frames(clips).layers[0].unsqueeze(1).numpy()


def choose_layers(model: str, depth: int, layers: Sequence[int] | None) -> tuple[Layers, Layers, Layers]:
    """Return the content layers, the voice layers and all of them, which are `layers` if those are given.

    By default, content is read from a third to three fifths of the way up, and the voice at a quarter.
    """
    low = -(-depth // 3)
    high = min(depth, max(low + 1, round(0.6 * depth)))
    content = tuple(np.unique(np.linspace(low, high, 4).round().astype(int)).tolist())
    voice: Layers = (max(1, depth // 4),)
    if layers is not None:
        if not layers or not all(0 <= layer <= depth for layer in layers):
            raise InputError(f"{model} has layers 0 to {depth}, but {list(layers)} were asked for.")
        content = voice = tuple(sorted(set(layers)))
    return content, voice, tuple(sorted({*content, *voice}))
