"""What every encoder offers that Protovox trains itself."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from protovox.audio.clip import Waveform


class TrainableEncoder(nn.Module):
    """A network that embeds a clip. `type(encoder)(**encoder.options)` and its `state_dict` rebuild it.

    To offer one as `--encoder NAME`, add it to `protovox.encoders.load.TRAINABLE`.
    """

    name: ClassVar[str]
    options: dict[str, Any]  # the constructor's keywords, as JSON
    width: int  # of its embeddings

    # How `fit` and `benchmark` train it.
    steps: int = 300
    shots: int = 5
    queries: int = 5
    learning_rate: float = 1e-3
    halve_every: int | None = 100
    clip_norm: float | None = None
    distance: Literal["euclidean", "cosine"] = "euclidean"  # of the prototypical loss
    stops_early: bool = False  # on held-out speakers; `steps` is then the most
    autocast: bool = True  # where the hardware has bf16

    def features(self, samples: Waveform) -> Tensor:
        """Compute what the network reads, such as a spectrogram. This runs once a clip, on the CPU."""
        raise NotImplementedError

    def collate(self, features: Sequence[Tensor]) -> Any:
        """Make the input of `forward`. Override this where features differ in length."""
        return torch.stack(list(features)).to(next(self.parameters()).device)

    @torch.no_grad()
    def embed(self, features: Sequence[Tensor]) -> Tensor:
        """Embed clips in evaluation mode, as fp32 on the CPU. Shape: (clips, width)."""
        self.eval()
        batches = (features[start : start + 32] for start in range(0, len(features), 32))
        return torch.cat([self(self.collate(batch)).float().cpu() for batch in batches])
