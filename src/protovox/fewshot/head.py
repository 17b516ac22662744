"""A method fitted to examples: vectors in, logits out."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from protovox.fewshot.discriminant import Discriminant, Metric
from protovox.fewshot.examples import Examples
from protovox.fewshot.methods.catalogue import Kind
from protovox.fewshot.network import Effort, Network
from protovox.fewshot.prototypes import fit_scaling
from protovox.stats.scores import Floats


@dataclass(frozen=True)
class Choice:
    """Which blocks of the vectors to use, and how far to shrink the covariance."""

    blocks: tuple[int, ...]
    shrinkage: float = 1.0


@dataclass(frozen=True)
class Head:
    """Its prototypes say how typical a clip is. They also classify, unless there is a network."""

    kind: Kind
    choice: Choice
    scale: Tensor  # (chosen blocks, width)
    examples: Examples  # with all blocks, unscaled
    discriminant: Discriminant
    network: Network | None

    @classmethod
    def fit(
        cls,
        kind: Kind,
        examples: Examples,
        choice: Choice,
        effort: Effort,
        standardise: bool,
        network: Network | None = None,
    ) -> "Head":
        """`standardise` is for features of unknown scales. A `network` that is given is not trained again."""
        chosen = examples.of_blocks(choice.blocks)
        scale = feature_scale(chosen) if standardise else torch.ones(chosen.blocks.shape[1:])
        support = chosen.scaled(scale) if standardise else chosen
        if kind.is_learned and network is None:
            network = Network.trained(kind, support, choice.shrinkage, effort)
        return cls(kind, choice, scale, examples, _prototypes(kind, support, choice), network)

    def with_examples(self, examples: Examples) -> "Head":
        """The head on other examples, of any classes. Nothing is trained."""
        head = replace(self, examples=examples)
        return replace(head, discriminant=_prototypes(self.kind, head._support(), self.choice))

    def vectors(self, blocks: Tensor) -> Tensor:
        """Shapes: (clips, all blocks, width) -> (clips, dimensions)."""
        return (blocks[:, list(self.choice.blocks)] / self.scale).flatten(1)

    def metric(self) -> Metric:
        support = self._support()
        return Metric.fit(support.vectors, support.members, support.variation, self.choice.shrinkage)

    def score(self, blocks: Tensor) -> tuple[Floats, Floats]:
        """Each clip's logits, and its likeness to the winner. A class without examples never wins."""
        vectors = self.vectors(blocks)
        present, labels = np.unique(self.examples.labels, return_inverse=True)
        if self.network is None:
            known = self.discriminant.logits(vectors)[:, present]
        else:
            support, query = map(self.network.embed, (self.vectors(self.examples.blocks), vectors))
            known = self.network.logits(support[None], labels, query[None])[0]
        known = known - known.mean(1, keepdim=True)
        logits = (2 * known.amin(1, keepdim=True) - 1e-6).repeat(1, self.examples.classes)
        logits[:, present] = known
        return logits.numpy(), self.discriminant.likeness(vectors, logits.argmax(1)).numpy()

    def _support(self) -> Examples:
        return self.examples.of_blocks(self.choice.blocks).scaled(self.scale)


def feature_scale(examples: Examples) -> Tensor:
    return fit_scaling(examples.vectors)[1].view(examples.blocks.shape[1:])


def _prototypes(kind: Kind, support: Examples, choice: Choice) -> Discriminant:
    return Discriminant.fit(
        support.vectors, support.members, kind.distance, choice.shrinkage, support.variation
    )
