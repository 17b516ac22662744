"""Siamese networks (Koch et al. 2015): a learned weighted L1 distance between two clips."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.fewshot.episodes import ABSENT, Shape
from protovox.fewshot.methods.base import Method, Task
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.training import Schedule

_GAIN = 10.0  # on the parameters, so that they can move far in a few hundred steps of Adam


class Siamese(Method):
    """P(same class) = sigmoid(bias - sum(alpha * |a - b|)); a query takes its nearest clip's class."""

    takes_any_support = True

    def __init__(self, width: int, balanced: bool = True) -> None:
        super().__init__()
        self.balanced = balanced
        self.log_alpha = nn.Parameter(torch.zeros(width))
        self.bias = nn.Parameter(torch.tensor(0.3))

    @property
    def alpha(self) -> Tensor:
        """The weight of each feature in the distance."""
        return (_GAIN * self.log_alpha).exp() * 4 / len(self.log_alpha)

    def pairs(self, task: Task) -> Tensor:
        """Return the log-odds that two clips share a class. Shape: (episodes, queries, support)."""
        alpha = self.alpha
        return _GAIN * self.bias - torch.cdist(task.query * alpha, task.support * alpha, p=1)

    def logits(self, task: Task) -> Tensor:
        """Score each class by its support clip nearest to the query."""
        pairs = self.pairs(task)
        nearest = pairs.new_full((*pairs.shape[:2], task.ways), -torch.inf)
        return nearest.scatter_reduce(2, task.labels.unsqueeze(1).expand_as(pairs), pairs, "amax")

    def loss(self, task: Task, targets: Tensor) -> Tensor:
        """Return the cross-entropy of all pairs. If balanced, like and unlike pairs weigh half each."""
        used = (targets != ABSENT).any(0)  # with uneven classes, most places may be empty
        task, targets = replace(task, query=task.query[:, used]), targets[:, used]
        present = targets != ABSENT
        same = (targets.unsqueeze(2) == task.labels.unsqueeze(1))[present]
        losses = functional.binary_cross_entropy_with_logits(
            self.pairs(task)[present], same.float(), reduction="none"
        )
        return (losses[same].mean() + losses[~same].mean()) / 2 if self.balanced else losses.mean()


SPEC = MethodSpec("siamese", Siamese, Schedule(Shape(10, 5, 5), steps=300), position=2)
