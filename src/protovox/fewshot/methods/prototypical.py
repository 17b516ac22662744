"""Prototypical networks (Snell et al. 2017): a softmax over distances to the class means."""

from torch import Tensor

from protovox.fewshot.episodes import Shape
from protovox.fewshot.methods.base import Method, Task
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.prototypes import Distance, Prototypes
from protovox.fewshot.training import Schedule


class Prototypical(Method):
    """Logits are minus the squared distance, or the scaled cosine. It has no parameters of its own."""

    def __init__(self, distance: Distance = "euclidean", shrinkage: float = 1.0) -> None:
        super().__init__()
        self.distance, self.shrinkage = distance, shrinkage

    @classmethod
    def build(cls, width: int, classes: int, variant: str) -> "Prototypical":
        """Use a plain distance, since the layer below it learns the metric."""
        return cls("cosine" if variant == "cosine" else "euclidean")

    def logits(self, task: Task) -> Tensor:
        """Compare each query with the mean of each class's support."""
        return Prototypes.fit(task.support, task.members, self.distance, self.shrinkage).logits(task.query)


SPEC = MethodSpec(
    "prototypical",
    Prototypical,
    Schedule(Shape(10, 5, 5), steps=150),
    variant="mahalanobis",
    other_variants=("euclidean", "cosine", "trained"),
    closed_form=("mahalanobis", "euclidean", "cosine"),
    also_benchmarked=("trained",),
    position=1,
)
