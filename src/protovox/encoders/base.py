"""What every pretrained encoder offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from protovox.audio.clip import Waveform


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
