"""What every few-shot method offers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.fewshot.episodes import ABSENT


@dataclass(frozen=True)
class Task:
    """Vectors of several episodes. Classes may be uneven, but each has a clip in the support."""

    support: Tensor  # (episodes, clips, dimensions)
    labels: Tensor  # (episodes, clips), from 0 to `ways` - 1
    query: Tensor  # (episodes, queries, dimensions)
    ways: int
    unlabelled: Tensor | None = None  # (episodes, clips, dimensions); only the graph network reads them

    @classmethod
    def of(cls, support: Tensor, query: Tensor) -> "Task":
        """Shapes: (episodes, ways, shots, dimensions), (episodes, ways, queries, dimensions)."""
        episodes, ways, shots, _ = support.shape
        labels = torch.arange(ways, device=support.device).repeat_interleave(shots).expand(episodes, -1)
        return cls(support.flatten(1, 2), labels, query.flatten(1, 2), ways)

    @property
    def members(self) -> Tensor:
        """The labels, one-hot. Shape: (episodes, clips, ways)."""
        return functional.one_hot(self.labels, self.ways).to(self.support.dtype)


class Method(nn.Module):
    """Classifies queries, given a support. It keeps no support, and no query affects another's scores."""

    def logits(self, task: Task) -> Tensor:
        raise NotImplementedError

    def forward(self, task: Task) -> Tensor:
        """Log-probabilities. Shape: (episodes, queries, ways)."""
        return self.logits(task).log_softmax(-1)

    def loss(self, task: Task, targets: Tensor) -> Tensor:
        """What training minimises. `targets`, (episodes, queries), is ABSENT where a query is missing."""
        return functional.nll_loss(self(task).flatten(0, 1), targets.flatten(), ignore_index=ABSENT)
