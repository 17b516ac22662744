"""A method fitted to examples: vectors in, logits out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from protovox.fewshot.examples import Examples
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import Network, TrainingOptions
from protovox.fewshot.prototypes import Prototypes, fit_scaling
from protovox.fewshot.scatter import Measure, Scatter, fit_metric, is_tall
from protovox.stats.scores import Codes, Floats

_AT_ONCE = 512  # clips, which stay in the processor's cache
_MOST_SHOWN = 20_000  # examples that a network compares a clip with


@dataclass(frozen=True)
class Choice:
    """Which blocks of the vectors to use, and how far to shrink the covariance."""

    blocks: tuple[int, ...]
    shrinkage: float = 1.0


@dataclass(frozen=True)
class Head:
    """Its prototypes say how typical a clip is. They also classify, unless there is a network."""

    kind: MethodSpec
    choice: Choice
    scale: Tensor  # (chosen blocks, width)
    examples: Examples  # with all blocks, unscaled
    prototypes: Prototypes
    network: Network | None

    @classmethod
    def fit(
        cls,
        kind: MethodSpec,
        examples: Examples,
        choice: Choice,
        training_options: TrainingOptions,
        standardise: bool,
        network: Network | None = None,
        scatter: Scatter | None = None,
    ) -> "Head":
        """`standardise` is for features of unknown scales. A `network` that is given is not trained again.

        A `scatter` that is given is that of the examples' chosen blocks.
        """
        scale = feature_scale(examples) if standardise else torch.ones(examples.blocks.shape[1:])
        scale = scale[list(choice.blocks)]
        if kind.is_learned and network is None:
            support = _support(examples, choice, scale)
            metric = (
                scatter.metric(choice.shrinkage, scale) if scatter else fit_metric(support, choice.shrinkage)
            )
            network = Network.trained(kind, support, metric, training_options)
        return cls(
            kind, choice, scale, examples, _prototypes(kind, examples, choice, scale, scatter), network
        )

    def with_examples(self, examples: Examples) -> "Head":
        """The head on other examples, of any classes. Nothing is trained."""
        prototypes = _prototypes(self.kind, examples, self.choice, self.scale)
        return replace(self, examples=examples, prototypes=prototypes)

    def vectors(self, blocks: Tensor) -> Tensor:
        """Shapes: (clips, all blocks, width) -> (clips, dimensions)."""
        return blocks.index_select(1, torch.tensor(self.choice.blocks)).div_(self.scale).flatten(1)

    def metric(self) -> Measure:
        return fit_metric(_support(self.examples, self.choice, self.scale), self.choice.shrinkage)

    def score(self, blocks: Tensor | Iterable[Tensor]) -> tuple[Floats, Floats]:
        """Each clip's logits, and its likeness to the winner. The clips may come a few at a time."""
        present = np.unique(self.examples.labels)
        classify = self._classifier(present)
        logits, likeness = [], []
        for piece in [blocks] if isinstance(blocks, Tensor) else blocks:
            for vectors in map(self.vectors, piece.split(_AT_ONCE)):
                known = classify(vectors)
                known = known - known.mean(1, keepdim=True)
                # A class without examples never wins.
                logits.append((2 * known.amin(1, keepdim=True) - 1e-6).repeat(1, self.examples.classes))
                logits[-1][:, present] = known
                likeness.append(self.prototypes.likeness(vectors, logits[-1].argmax(1)))
        return torch.cat(logits).numpy(), torch.cat(likeness).numpy()

    def _classifier(self, present: Codes) -> Callable[[Tensor], Tensor]:
        """From vectors to the logits of the classes that have examples."""
        if (network := self.network) is None:
            return lambda vectors: self.prototypes.logits(vectors)[:, present]
        shown = self.examples.sample(max(_MOST_SHOWN, len(present)), np.random.default_rng(0))
        support = torch.cat([network.embed(self.vectors(part)) for part in shown.blocks.split(_AT_ONCE)])
        labels = np.searchsorted(present, shown.labels)
        return lambda vectors: network.logits(support[None], labels, network.embed(vectors)[None])[0]


def feature_scale(examples: Examples) -> Tensor:
    scales = [fit_scaling(features)[1] for features in examples.vectors.split(256, 1)]  # spares a whole copy
    return torch.cat(scales, 1).view(examples.blocks.shape[1:])


def _support(examples: Examples, choice: Choice, scale: Tensor) -> Examples:
    chosen = examples.of_blocks(choice.blocks)
    return chosen if (scale == 1).all() else chosen.scaled(scale)


def _prototypes(
    kind: MethodSpec, examples: Examples, choice: Choice, scale: Tensor, scatter: Scatter | None = None
) -> Prototypes:
    if kind.distance == "mahalanobis" and (scatter or is_tall(examples, choice.blocks)):
        return (scatter or Scatter.of(examples.of_blocks(choice.blocks))).prototypes(choice.shrinkage, scale)
    support = _support(examples, choice, scale)
    return Prototypes.fit(
        support.vectors, support.members, kind.distance, choice.shrinkage, support.variation
    )
