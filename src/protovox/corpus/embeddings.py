"""Clips as embeddings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protovox.progress import progress

Rows = NDArray[np.intp]
EmbeddingMatrix = NDArray[np.float32]  # (clips, dimensions)
Values = NDArray[np.float32]  # (clips, layers, width)

HELD_BYTES = 2**27  # of one corpus's embeddings; more stay on disk
MOST_HELD = 8000  # clips of a set, wherever all their embeddings are needed at once
BLOCK = 1024  # clips that are read and worked on at once


@dataclass(frozen=True, eq=False)
class OnDisk:
    """This stands for some rows of a file of embeddings, which are read only when they are needed."""

    read: Callable[[Rows], Iterator[Values]]  # ascending rows of the file, a block at a time
    rows: Rows
    layers: int
    width: int

    @property
    def shape(self) -> tuple[int, int, int]:
        """Return (clips, layers, width)."""
        return len(self.rows), self.layers, self.width

    def __getitem__(self, rows: Rows) -> "OnDisk":
        return replace(self, rows=self.rows[rows])

    def load(self) -> Values:
        """Read all the rows into memory."""
        values, order, done = np.empty(self.shape, np.float32), np.argsort(self.rows, stable=True), 0
        for block in self.read(self.rows[order]):
            values[order[done : done + len(block)]] = block
            done += len(block)
        return values


@dataclass(frozen=True, eq=False)
class Embeddings:
    """This holds an embedding for each clip and encoder layer, and says which layers serve which purpose."""

    stored: Values | OnDisk
    layers: tuple[int, ...] = (0,)
    content_layers: tuple[int, ...] = (0,)  # best at what is said, and how
    voice_layers: tuple[int, ...] = (0,)  # best at who says it
    settings: dict[str, Any] = field(
        default_factory=dict
    )  # of the encoder; empty for the user's own embeddings

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """Return (clips, layers, width)."""
        return self.stored.shape

    @cached_property
    def values(self) -> Values:
        """Return all of them in memory. Work that may meet a large corpus takes `blocks` instead."""
        return self.stored.load() if isinstance(self.stored, OnDisk) else self.stored

    def blocks(self) -> Iterator[tuple[slice, "Embeddings"]]:
        """Yield a few clips at a time, in order, with their rows."""
        if isinstance(self.stored, OnDisk) and (np.diff(self.stored.rows) >= 0).all():
            parts = self.stored.read(self.stored.rows)
        else:
            parts = (self.values[start : start + BLOCK] for start in range(0, len(self), BLOCK))
        done = 0
        for part in parts:
            yield slice(done, done + len(part)), replace(self, stored=part)
            done += len(part)

    def each(self, measure: Callable[[slice, "Embeddings"], tuple[NDArray[Any], ...]]) -> list[NDArray[Any]]:
        """Apply `measure` to each of the `blocks`, and join its results end to end."""
        columns: list[NDArray[Any]] = []
        with progress("Reading embeddings", len(self), shown=len(self) > 8 * BLOCK) as advance:
            for rows, block in self.blocks():
                found = measure(rows, block)
                columns = columns or [np.empty((len(self), *part.shape[1:]), part.dtype) for part in found]
                for column, part in zip(columns, found, strict=True):
                    column[rows] = part
                advance(len(block))
        return columns

    def of_layers(self, layers: tuple[int, ...]) -> EmbeddingMatrix:
        """Return the given layers side by side."""
        chosen = self.values.take([self.layers.index(layer) for layer in layers], axis=1)
        return chosen.reshape(len(self), len(layers) * self.shape[2])

    @property
    def content(self) -> EmbeddingMatrix:
        """Return the content layers side by side."""
        return self.of_layers(self.content_layers)

    @property
    def voice(self) -> EmbeddingMatrix:
        """Return the voice layers side by side."""
        return self.of_layers(self.voice_layers)

    def take(self, rows: Rows) -> "Embeddings":
        """Select some clips, without reading them from disk."""
        return replace(self, stored=self.stored[rows])

    def mapped(self, change: Callable[[Values], Values]) -> "Embeddings":
        """Apply a function of each clip's embedding that keeps its shape, without reading them from disk."""
        if not isinstance(stored := self.stored, OnDisk):
            return replace(self, stored=change(stored))
        return replace(self, stored=replace(stored, read=lambda rows: map(change, stored.read(rows))))

    def loaded(self) -> "Embeddings":
        """Return the same embeddings, held in memory."""
        return replace(self, stored=self.values)
