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
    """The frames of several windows of audio, end to end."""

    layers: list[torch.Tensor]  # each (all frames, width)
    lengths: list[int]  # frames of each window


class FrameEncoder(Protocol):
    """Audio to frames. A window's frames never depend on the other windows of its batch."""

    device: torch.device
    width: int
    layers: tuple[int, ...]
    content_layers: tuple[int, ...]
    voice_layers: tuple[int, ...]
    window_samples: int  # the longest window that it takes
    settings: dict[str, Any]  # everything that its frames depend on

    def frames(self, windows: Sequence[Waveform]) -> Frames: ...


class ClipEncoder(FrameEncoder):
    """An encoder that embeds each whole clip by itself, as one layer. It exists only in this process."""

    device = torch.device("cpu")
    layers = content_layers = voice_layers = (0,)
    window_samples = MAX_CLIP_S * RATE

    def check(self, samples: Waveform) -> None:
        """Raise an `InputError` if this clip must not be encoded."""

    def embed(self, clips: Sequence[Waveform]) -> NDArray[np.float32]:
        """Return the clips' embeddings. Shape: (clips, 1, width)."""
        return self.frames(clips).layers[0].unsqueeze(1).numpy()


def default_layers(depth: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The content layers (at most four, from a third to three fifths of the way up) and the voice layer."""
    low = -(-depth // 3)
    high = min(depth, max(low + 1, round(0.6 * depth)))
    content = np.unique(np.linspace(low, high, 4).round().astype(int))
    return tuple(content.tolist()), (max(1, depth // 4),)


def choose_layers(model: str, depth: int, layers: Sequence[int] | None) -> tuple[Layers, Layers, Layers]:
    """The content layers, the voice layers and all of them: the defaults, unless `layers` are asked for."""
    content, voice = default_layers(depth)
    if layers is not None:
        if not layers or not all(0 <= layer <= depth for layer in layers):
            raise InputError(f"{model} has layers 0 to {depth}, but {list(layers)} were asked for.")
        content = voice = tuple(sorted(set(layers)))
    return content, voice, tuple(sorted({*content, *voice}))
