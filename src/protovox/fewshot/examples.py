"""Labelled clips as embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protovox.corpus.embeddings import Rows
from protovox.fewshot.episodes import Sampler
from protovox.stats.scores import Codes

_CHANNEL_WEIGHT = 10.0  # of a class's channel in the covariance, where all the clips have 1: it cancels it


@dataclass(frozen=True)
class Degraded:
    """What other channels did to the embeddings of some clips. A clip may have several copies, or none."""

    changes: Tensor  # (copies, blocks, width)
    rows: Rows  # (copies,): the clip of each
    weight: float  # of each copy in the covariance, where a clip has 1
    channels: Tensor  # (any, blocks, width): the estimated channel of each class that is confounded with one

    def take(self, rows: Rows, clips: int) -> "Degraded":
        """Keep the copies of these rows out of so many clips, and number the clips anew."""
        places = np.full(clips, -1)
        places[rows] = np.arange(len(places[rows]))
        kept = np.flatnonzero(places[self.rows] >= 0)
        return replace(self, changes=self.changes[kept], rows=places[self.rows[kept]])


@dataclass(frozen=True)
class Examples:
    """What a classifier learns from. An embedding has blocks of one width, such as an encoder's layers."""

    blocks: Tensor  # (clips, blocks, width)
    changes: Tensor  # (clips, variants, blocks, width): what a change that keeps the label did; may be empty
    labels: Codes
    groups: Codes  # clips that are never on both sides of a test, such as one speaker's
    classes: int
    strata: Codes  # what episodes are balanced by, such as sex
    degraded: Degraded | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def embeddings(self) -> Tensor:
        """The blocks end to end. Shape: (clips, dimensions)."""
        return self.blocks.flatten(1)

    @property
    def variation(self) -> Tensor:
        """The changes end to end. Shape: (clips, variants, dimensions)."""
        return self.changes.flatten(2)

    def disregarded(self, rows: Rows | None = None) -> Tensor:
        """The changes and the weighted degradations of these rows, or of all. Shape: (any, dimensions)."""
        changes = (self.variation if rows is None else self.variation[rows]).flatten(0, 1)
        if self.degraded is None:
            return changes
        degraded = self.degraded if rows is None else self.degraded.take(rows, len(self))
        clips = len(self if rows is None else rows)
        channels = degraded.channels.flatten(1) * (_CHANNEL_WEIGHT * clips) ** 0.5
        return torch.cat([changes, degraded.changes.flatten(1) * degraded.weight**0.5, channels])

    @property
    def members(self) -> Tensor:
        """The labels, one-hot."""
        return functional.one_hot(torch.from_numpy(self.labels), self.classes).float()

    def take(self, rows: Rows) -> "Examples":
        """Return only these rows."""
        taken = {name: each[rows] for name, each in vars(self).items() if name not in ("classes", "degraded")}
        return replace(self, degraded=self.degraded and self.degraded.take(rows, len(self)), **taken)

    def with_blocks(self, blocks: Tensor) -> "Examples":
        """Return the same clips with other embeddings, and no changes."""
        return replace(self, blocks=blocks, changes=blocks.unsqueeze(1)[:, :0], degraded=None)

    def sampler(self, rows: Rows | None = None) -> Sampler:
        """Make a sampler of training episodes. It keeps groups apart, unless most classes have only one."""
        sampler = Sampler(self.labels, self.groups, [self.strata], rows)
        can_divide = np.median(sampler.most_shots) >= 1
        return sampler if can_divide else Sampler(self.labels, None, [self.strata], rows)

    def scaled(self, scale: Tensor) -> "Examples":
        """Divide each feature by its scale. Shape: (blocks, width)."""
        return self._mapped(lambda blocks: blocks / scale)

    def of_blocks(self, blocks: Sequence[int]) -> "Examples":
        """Keep only these blocks of each embedding."""
        if list(blocks) == list(range(self.blocks.shape[1])):
            return self
        return self._mapped(lambda every: every[..., list(blocks), :])

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> "Examples":
        if degraded := self.degraded:
            degraded = replace(degraded, changes=change(degraded.changes), channels=change(degraded.channels))
        return replace(self, blocks=change(self.blocks), changes=change(self.changes), degraded=degraded)

    def sample(self, most: int, random: np.random.Generator) -> "Examples":
        """Keep at most so many clips, taken from the classes in turn."""
        if len(self) <= most:
            return self
        order = np.lexsort((random.random(len(self)), self.labels))
        turns = np.arange(len(self)) - np.searchsorted(self.labels[order], self.labels[order])
        return self.take(np.sort(order[np.argsort(turns, stable=True)[:most]]))
