"""The methods by name."""

from dataclasses import dataclass
from typing import cast

from protovox.errors import InputError
from protovox.fewshot.episodes import Shape
from protovox.fewshot.methods.base import Method
from protovox.fewshot.methods.graph import Attention, GraphNetwork
from protovox.fewshot.methods.matching import Matching
from protovox.fewshot.methods.meta_lstm import MetaLstm
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.methods.siamese import Siamese
from protovox.fewshot.prototypes import Distance
from protovox.fewshot.training import Schedule
from protovox.text import listed, quoted

VARIANTS = {  # the first is the default
    "prototypical": ("mahalanobis", "euclidean", "cosine", "trained"),
    "siamese": ("",),
    "matching": ("",),
    "meta-lstm": ("",),
    "gnn": ("none", "class", "global"),
}
_MOST_GRAPH_CLASSES = 100  # the cost grows with their square

SCHEDULES = {  # on a frozen encoder
    "prototypical": Schedule(Shape(10, 5, 5), steps=150),
    "siamese": Schedule(Shape(10, 5, 5), steps=300),
    "matching": Schedule(Shape(10, 5, 5), steps=150),
    "meta-lstm": Schedule(Shape(10, 5, 5), steps=150, clip_norm=0.25),
    "gnn": Schedule(Shape(5, 5, 3), steps=150, learning_rate=3e-4, clip_norm=1.0),
}


@dataclass(frozen=True)
class MethodSpec:
    """A method and its variant, written as "gnn" or "gnn:global"."""

    name: str
    variant: str

    @classmethod
    def parse(cls, text: str) -> "MethodSpec":
        name, _, variant = str(text).strip().lower().replace("_", "-").partition(":")
        if name not in VARIANTS or (variant and variant not in VARIANTS[name]):
            known = [cls(name, variant) for name, variants in VARIANTS.items() for variant in variants]
            raise InputError(f"There is no method {quoted(text)}. Choose from {listed(known)}.")
        return cls(name, variant or VARIANTS[name][0])

    def __str__(self) -> str:
        return self.name if self.variant == VARIANTS[self.name][0] else f"{self.name}:{self.variant}"

    @property
    def is_learned(self) -> bool:
        """Whether it is trained on episodes even where the encoder is frozen."""
        return self.name != "prototypical" or self.variant == "trained"

    @property
    def distance(self) -> Distance:
        return "mahalanobis" if self.is_learned else cast(Distance, self.variant)

    def check(self, classes: int) -> None:
        if self.name == "gnn" and classes > _MOST_GRAPH_CLASSES:
            raise InputError(
                f"The graph network takes up to {_MOST_GRAPH_CLASSES} classes, not {classes:,}. Use "
                "prototypical."
            )

    def build(self, width: int, classes: int) -> Method:
        """A fresh one for vectors of this width, with room for more classes than these."""
        if self.name == "gnn":
            return GraphNetwork(
                width, max(32, 2 * min(classes, _MOST_GRAPH_CLASSES)), cast(Attention, self.variant)
            )
        if self.name != "prototypical":
            return {"siamese": Siamese, "matching": Matching, "meta-lstm": MetaLstm}[self.name](width)
        # An encoder learns its own metric; the Mahalanobis one is fitted afterwards.
        return Prototypical("cosine" if self.variant == "cosine" else "euclidean")
