"""What every few-shot method offers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.fewshot.episodes import ABSENT


@dataclass(frozen=True)
class Task:
    """The embeddings of several episodes. Classes may be uneven, but each has a clip in the support."""

    support: Tensor  # (episodes, clips, dimensions)
    labels: Tensor  # (episodes, clips), from 0 to `ways` - 1
    query: Tensor  # (episodes, queries, dimensions)
    ways: int
    unlabelled: Tensor | None = None  # (episodes, clips, dimensions); only the graph network reads them

    @classmethod
    def of(cls, support: Tensor, query: Tensor) -> "Task":
        """Make a task of even classes. Shapes: (episodes, ways, shots or queries, dimensions)."""
        episodes, ways, shots, _ = support.shape
        labels = torch.arange(ways, device=support.device).repeat_interleave(shots).expand(episodes, -1)
        return cls(support.flatten(1, 2), labels, query.flatten(1, 2), ways)

    @property
    def members(self) -> Tensor:
        """The labels, one-hot. Shape: (episodes, clips, ways)."""
        return functional.one_hot(self.labels, self.ways).to(self.support.dtype)


class Method(nn.Module):
    """Classifies queries, given a support. It keeps no support, and no query affects another's scores."""

    takes_any_support = False  # else it is shown balanced supports of the size that it was trained on

    @classmethod
    def build(cls, width: int, classes: int, variant: str) -> "Method":
        """Make an untrained one for embeddings of this width, with room for more classes than these."""
        return cls(width)

    def check(self, ways: int) -> None:
        """Refuse more classes than it was built with room for."""

    def logits(self, task: Task) -> Tensor:
        """Score each query for each class. Shape: (episodes, queries, ways)."""
        raise NotImplementedError

    def forward(self, task: Task) -> Tensor:
        """Return the logits as log-probabilities."""
        return self.logits(task).log_softmax(-1)

    def loss(self, task: Task, targets: Tensor) -> Tensor:
        """Return the training loss. `targets`, (episodes, queries), is ABSENT where a query is missing."""
        return functional.nll_loss(self(task).flatten(0, 1), targets.flatten(), ignore_index=ABSENT)
