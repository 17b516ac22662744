"""An encoder that `fit` has trained, for use wherever a pretrained one is."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch

from protovox.audio.clip import Waveform
from protovox.encoders.base import ClipEncoder, Frames
from protovox.encoders.pretrained.checkpoint import weights_digest
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.errors import InputError
from protovox.text import printable


def audio_digest(samples: Waveform) -> int:
    return int.from_bytes(hashlib.sha256(np.ascontiguousarray(samples).data).digest()[:8], signed=True)


class TrainedEncoder(ClipEncoder):
    """Gives one frame for a whole clip, which is its vector. It refuses clips with a `barred` digest."""

    def __init__(
        self, network: TrainableEncoder, origin: str, device: torch.device, barred: Sequence[int] = ()
    ) -> None:
        self.network, self.device, self.width = network.to(device), device, network.width
        self.barred = frozenset(barred)
        self.settings = {
            "encoder": origin,
            "design": network.name,
            "weights": weights_digest(network.state_dict(), network.name),
            "device": device.type,
        }

    def check(self, samples: Waveform) -> None:
        if self.barred and audio_digest(samples) in self.barred:
            raise InputError(
                f"The encoder in {printable(self.settings['encoder'])} was trained on some of these "
                "clips, so "
                "scores on them would be too high. Fit it on other speakers; `protovox split` divides a "
                "corpus."
            )

    def frames(self, windows: Sequence[Waveform]) -> Frames:
        return Frames(
            [self.network.vectors([self.network.features(each) for each in windows])], [1] * len(windows)
        )
