"""Clips as vectors."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Vectors = NDArray[np.float32]  # (clips, dimensions)


@dataclass(frozen=True, eq=False)
class Embedding:
    """One vector for each clip and encoder layer, and which layers serve which purpose."""

    values: NDArray[np.float32]  # (clips, layers, width)
    layers: tuple[int, ...] = (0,)
    content_layers: tuple[int, ...] = (0,)  # best at what is said, and how
    voice_layers: tuple[int, ...] = (0,)  # best at who says it
    settings: dict[str, Any] = field(default_factory=dict)  # of the encoder; empty for the user's own vectors

    def __len__(self) -> int:
        return len(self.values)

    def of_layers(self, layers: tuple[int, ...]) -> Vectors:
        """The given layers, side by side."""
        return self.values[:, [self.layers.index(layer) for layer in layers]].reshape(len(self), -1)

    @property
    def content(self) -> Vectors:
        return self.of_layers(self.content_layers)

    @property
    def voice(self) -> Vectors:
        return self.of_layers(self.voice_layers)

    def take(self, rows: Rows) -> "Embedding":
        return replace(self, values=self.values[rows])
