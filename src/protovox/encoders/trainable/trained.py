"""An encoder that `fit` or `pretrain` has trained, for use wherever a pretrained one is."""

from collections.abc import Sequence

import torch

from protovox.audio.clip import Waveform
from protovox.encoders.base import ClipEncoder, Frames
from protovox.encoders.pretrained.checkpoint import weights_digest
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.encoders.trainable.heard import Heard, audio_digest
from protovox.errors import InputError
from protovox.text import printable

__all__ = ["TrainedEncoder", "audio_digest"]


class TrainedEncoder(ClipEncoder):
    """This runs a trained network on whole clips, and refuses those with a `barred` digest."""

    def __init__(
        self, network: TrainableEncoder, origin: str, device: torch.device, barred: Sequence[int] = ()
    ) -> None:
        self.network, self.device, self.width = network.to(device), device, network.width
        self.barred, self.heard = frozenset(barred), Heard.by(network)
        self.settings = {
            "encoder": origin,
            "design": network.name,
            "weights": weights_digest(network.state_dict(), network.name),
            "device": device.type,
        }
        if self.heard:
            self.settings["pretrained"] = True

    def checked(self, samples: Waveform) -> Waveform:
        """Refuse a clip that the network was trained on."""
        if self.barred and audio_digest(samples) in self.barred:
            raise InputError(
                f"The encoder in {printable(self.settings['encoder'])} was trained on some of these clips, "
                "so scores on them would be too high. Fit it on other speakers; `protovox split` divides a "
                "corpus."
            )
        return samples

    def frames(self, windows: Sequence[Waveform]) -> Frames:
        """Return each window's embedding as its only frame."""
        return Frames([self.network.embed(list(map(self.network.features, windows)))], [1] * len(windows))
