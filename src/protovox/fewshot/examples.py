"""Labelled clips as embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protovox.corpus.embeddings import Rows
from protovox.fewshot.episodes import Sampler
from protovox.stats.scores import Codes


@dataclass(frozen=True)
class Examples:
    """What a classifier learns from. An embedding has blocks of one width, such as an encoder's layers."""

    blocks: Tensor  # (clips, blocks, width)
    changes: Tensor  # (clips, variants, blocks, width): what a change that keeps the label did; may be empty
    labels: Codes
    groups: Codes  # clips that are never on both sides of a test, such as one speaker's
    classes: int
    strata: Codes  # what episodes are balanced by, such as sex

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

    @property
    def members(self) -> Tensor:
        """The labels, one-hot."""
        return functional.one_hot(torch.from_numpy(self.labels), self.classes).float()

    def take(self, rows: Rows) -> "Examples":
        """Return only these rows."""
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if name != "classes"})

    def with_blocks(self, blocks: Tensor) -> "Examples":
        """Return the same clips with other embeddings, and no changes."""
        return replace(self, blocks=blocks, changes=blocks.unsqueeze(1)[:, :0])

    def sampler(self, rows: Rows | None = None) -> Sampler:
        """Make a sampler of training episodes. It keeps groups apart, unless most classes have only one."""
        sampler = Sampler(self.labels, self.groups, [self.strata], rows)
        can_divide = np.median(sampler.most_shots) >= 1
        return sampler if can_divide else Sampler(self.labels, None, [self.strata], rows)

    def scaled(self, scale: Tensor) -> "Examples":
        """Divide each feature by its scale. Shape: (blocks, width)."""
        return replace(self, blocks=self.blocks / scale, changes=self.changes / scale)

    def of_blocks(self, blocks: Sequence[int]) -> "Examples":
        """Keep only these blocks of each embedding."""
        if list(blocks) == list(range(self.blocks.shape[1])):
            return self
        return replace(self, blocks=self.blocks[:, list(blocks)], changes=self.changes[:, :, list(blocks)])

    def sample(self, most: int, random: np.random.Generator) -> "Examples":
        """Keep at most so many clips, taken from the classes in turn."""
        if len(self) <= most:
            return self
        order = np.lexsort((random.random(len(self)), self.labels))
        turns = np.arange(len(self)) - np.searchsorted(self.labels[order], self.labels[order])
        return self.take(np.sort(order[np.argsort(turns, stable=True)[:most]]))
