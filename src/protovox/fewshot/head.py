"""The classification head: a method fitted to examples, which turns embeddings into logits."""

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
_IN_CHANNEL = 0.1, 0.3  # a handicap sets in between these readings of its gauge


@dataclass(frozen=True)
class Choice:
    """Which blocks of the embeddings to use, and how far to shrink the covariance."""

    blocks: tuple[int, ...]
    shrinkage: float = 1.0


@dataclass(frozen=True)
class Handicap:
    """What a class that is confounded with a channel loses from its logit, for the clips of that channel."""

    centre: Tensor  # (all dimensions,): of the other classes
    gauges: Tensor  # (channels, all dimensions): they measure 0 at the centre, and 1 at the channel's class
    margins: Tensor  # (channels, classes)

    def __call__(self, blocks: Tensor) -> Tensor:
        """Shapes: (clips, all blocks, width) -> (clips, classes)."""
        low, high = _IN_CHANNEL
        readings = (blocks.flatten(1) - self.centre) @ self.gauges.T
        return ((readings - low) / (high - low)).clamp(0, 1) @ self.margins


@dataclass(frozen=True)
class Head:
    """A fitted method. Its prototypes say how typical a clip is, and classify unless there is a network."""

    spec: MethodSpec
    choice: Choice
    scale: Tensor  # (chosen blocks, width)
    examples: Examples  # with all blocks, unscaled
    prototypes: Prototypes
    network: Network | None
    handicap: Handicap | None = None

    @classmethod
    def fit(
        cls,
        spec: MethodSpec,
        examples: Examples,
        choice: Choice,
        options: TrainingOptions,
        standardise: bool,
        network: Network | None = None,
        scatter: Scatter | None = None,
    ) -> "Head":
        """Fit the method. `standardise` is for features of unknown scales.

        A given `network` is not trained again. A given `scatter` is that of the examples' chosen blocks.
        """
        scale = feature_scale(examples) if standardise else torch.ones(examples.blocks.shape[1:])
        scale = scale[list(choice.blocks)]
        if spec.is_learned and network is None:
            support, shrinkage = _support(examples, choice, scale), choice.shrinkage
            metric = scatter.metric(shrinkage, scale) if scatter else fit_metric(support, shrinkage)
            network = Network.trained(spec, support, metric, options)
        prototypes = _prototypes(spec, examples, choice, scale, scatter)
        return cls(spec, choice, scale, examples, prototypes, network)

    def with_examples(self, examples: Examples) -> "Head":
        """Return the head on other examples, of any classes. Nothing is trained."""
        prototypes = _prototypes(self.spec, examples, self.choice, self.scale)
        return replace(self, examples=examples, prototypes=prototypes, handicap=None)

    def embeddings(self, blocks: Tensor) -> Tensor:
        """Join and scale the chosen blocks. Shapes: (clips, all blocks, width) -> (clips, dimensions)."""
        return blocks.index_select(1, torch.tensor(self.choice.blocks)).div_(self.scale).flatten(1)

    def support(self) -> Examples:
        """Return the examples' chosen blocks, scaled."""
        return _support(self.examples, self.choice, self.scale)

    def metric(self) -> Measure:
        """Fit the Mahalanobis metric of the examples."""
        return fit_metric(self.support(), self.choice.shrinkage)

    def score(self, blocks: Tensor | Iterable[Tensor]) -> tuple[Floats, Floats]:
        """Return each clip's logits and its likeness to the winner. The clips may come a few at a time."""
        present = np.unique(self.examples.labels)
        classify = self._classifier(present)
        logits, likeness = [], []
        for piece in [blocks] if isinstance(blocks, Tensor) else blocks:
            for part in piece.split(_AT_ONCE):
                known = classify(embeddings := self.embeddings(part))
                known = known - self.handicap(part)[:, present] if self.handicap else known
                known = known - known.mean(1, keepdim=True)
                # A class without examples never wins.
                logits.append((2 * known.amin(1, keepdim=True) - 1e-6).repeat(1, self.examples.classes))
                logits[-1][:, present] = known
                likeness.append(self.prototypes.likeness(embeddings, logits[-1].argmax(1)))
        return torch.cat(logits).numpy(), torch.cat(likeness).numpy()

    def _classifier(self, present: Codes) -> Callable[[Tensor], Tensor]:
        """From embeddings to the logits of the classes that have examples."""
        if (network := self.network) is None:
            return lambda embeddings: self.prototypes.logits(embeddings)[:, present]
        shown = self.examples.sample(max(_MOST_SHOWN, len(present)), np.random.default_rng(0))
        support = torch.cat([network.embed(self.embeddings(part)) for part in shown.blocks.split(_AT_ONCE)])
        labels = np.searchsorted(present, shown.labels)
        return lambda queries: network.logits(support[None], labels, network.embed(queries)[None])[0]


def feature_scale(examples: Examples) -> Tensor:
    """Return each feature's standard deviation. Shape: (blocks, width)."""
    scales = [fit_scaling(part)[1] for part in examples.embeddings.split(256, 1)]  # spares a whole copy
    return torch.cat(scales, 1).view(examples.blocks.shape[1:])


def _support(examples: Examples, choice: Choice, scale: Tensor) -> Examples:
    chosen = examples.of_blocks(choice.blocks)
    return chosen if (scale == 1).all() else chosen.scaled(scale)


def _prototypes(
    spec: MethodSpec, examples: Examples, choice: Choice, scale: Tensor, scatter: Scatter | None = None
) -> Prototypes:
    shrinkage = choice.shrinkage
    if spec.distance == "mahalanobis" and (scatter or is_tall(examples, choice.blocks)):
        return (scatter or Scatter.of(examples.of_blocks(choice.blocks))).prototypes(shrinkage, scale)
    support = _support(examples, choice, scale)
    variation = support.disregarded()[None]
    return Prototypes.fit(support.embeddings, support.members, spec.distance, shrinkage, variation)
