"""Prototypical networks (Snell et al. 2017): a softmax over distances to the class means."""

from typing import Literal

from torch import Tensor
from torch.nn import functional

from protovox.fewshot.methods.base import Method, Task
from protovox.fewshot.prototypes import solve_covariance

Distance = Literal["mahalanobis", "euclidean", "cosine"]
COSINE_SCALE = 10.0  # cosines span too little for a softmax


class Prototypical(Method):
    """Logits are minus the squared distance, or the scaled cosine, on the vectors as they come.

    The Mahalanobis covariance is the support's within-class one plus `shrinkage` times the identity.
    """

    def __init__(self, distance: Distance = "euclidean", shrinkage: float = 1.0) -> None:
        super().__init__()
        self.distance, self.shrinkage = distance, shrinkage

    def logits(self, task: Task) -> Tensor:
        members = task.members
        means = members.mT @ task.support / members.sum(1).unsqueeze(-1)
        if self.distance == "cosine":
            return (
                COSINE_SCALE
                * functional.normalize(task.query, dim=-1)
                @ functional.normalize(means, dim=-1).mT
            )
        centre = means.mean(1, keepdim=True)  # distances ignore it, and the products below stay small
        directions = centred = means - centre
        if self.distance == "mahalanobis":
            directions = solve_covariance(task.support - members @ means, centred, self.shrinkage)
        return 2 * (task.query - centre) @ directions.mT - (centred * directions).sum(-1).unsqueeze(1)
