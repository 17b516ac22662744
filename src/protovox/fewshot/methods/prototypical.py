"""Prototypical networks (Snell et al. 2017): a softmax over distances to the class means."""

from torch import Tensor

from protovox.fewshot.methods.base import Method, Task
from protovox.fewshot.prototypes import Distance, Prototypes


class Prototypical(Method):
    """Logits are minus the squared distance, or the scaled cosine. It has no parameters of its own."""

    def __init__(self, distance: Distance = "euclidean", shrinkage: float = 1.0) -> None:
        super().__init__()
        self.distance, self.shrinkage = distance, shrinkage

    def logits(self, task: Task) -> Tensor:
        return Prototypes.fit(task.support, task.members, self.distance, self.shrinkage).logits(task.query)
