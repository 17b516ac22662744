"""The methods that are trained on episodes of embeddings: their input, their training and their use."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from protovox.errors import InputError
from protovox.fewshot.episodes import Sampler
from protovox.fewshot.examples import Examples
from protovox.fewshot.methods.base import Task
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.scatter import Measure
from protovox.fewshot.training import Schedule, Trainer, seeded
from protovox.stats.scores import Codes

WIDTH = 128  # of what a method reads
_SHOTS = 5  # of the supports that a network is trained on, and so is shown
_MOST_SUPPORTS = 8
_MOST_CLIPS = 1000  # for the principal components
_QUERIES = 512  # at once


@dataclass(frozen=True)
class TrainingOptions:
    """What users may change about training."""

    seed: int = 0
    steps: int | None = None
    unlabelled: int = 0  # clips of each class that an episode shows without their label

    def __post_init__(self) -> None:
        if min(self.seed, self.unlabelled) < 0 or (self.steps is not None and self.steps < 1):
            raise InputError("--steps must be at least 1, and --seed and --unlabelled at least 0.")

    def applied(self, schedule: Schedule, sampler: Sampler) -> Schedule:
        """Return the schedule with these changes, and with episodes that the sampler can fill."""
        shape = sampler.fitted(schedule.shape)
        shape = replace(shape, shots=shape.shots + self.unlabelled)
        if self.steps is not None:
            halve_every = schedule.halve_every and max(1, schedule.halve_every * self.steps // schedule.steps)
            schedule = replace(schedule, steps=self.steps, halve_every=halve_every)
        return replace(schedule, shape=shape, unlabelled=self.unlabelled)


class Network(nn.Module):
    """A fixed projection, a learned linear layer, and a method."""

    centre: Tensor
    projection: Tensor | None

    def __init__(self, spec: MethodSpec, dimensions: int, classes: int, projected: bool = True) -> None:
        """Without `projected`, the embeddings come from an encoder that is trained along with it."""
        super().__init__()
        self.spec, self.options = spec, {"dimensions": dimensions, "classes": classes, "projected": projected}
        self.register_buffer("centre", torch.zeros(dimensions))
        self.register_buffer("projection", torch.zeros(dimensions, WIDTH) if projected else None)
        self.adapter = nn.Linear(WIDTH if projected else dimensions, WIDTH, bias=False)
        if projected:
            nn.init.eye_(self.adapter.weight)
        self.method = spec.module.build(WIDTH, classes, spec.variant)

    @classmethod
    def trained(
        cls, spec: MethodSpec, examples: Examples, metric: Measure, options: TrainingOptions
    ) -> "Network":
        """Train on episodes of the examples, as seen under their metric."""
        centre, projection = whitened_components(examples, metric, options.seed)
        with seeded(options.seed):
            network = cls(spec, len(centre), examples.classes)
        network.centre, network.projection = centre, projection
        network.train_on(project(examples.embeddings, centre, projection), examples.sampler(), options)
        return network

    def train_on(self, points: Tensor, sampler: Sampler, options: TrainingOptions) -> None:
        """Train on episodes of clips that are already projected."""
        schedule = options.applied(self.spec.schedule, sampler)
        trainer = Trainer(
            self.adapter, self.method, lambda rows, _: points[rows], sampler, schedule, options.seed
        )
        if sampler.most_shots.any():  # with one clip of each class, it stays as it starts
            trainer.run(description=f"Training {self.spec}")
        self.eval()

    @torch.no_grad()
    def embed(self, embeddings: Tensor) -> Tensor:
        """Return the embeddings as the method reads them."""
        if self.projection is not None:
            embeddings = project(embeddings, self.centre, self.projection)
        return self.adapter(embeddings)

    @torch.no_grad()
    def logits(
        self, support: Tensor, labels: Codes, query: Tensor, unlabelled: Tensor | None = None
    ) -> Tensor:
        """Return log-probabilities from a support of any size, in which each label from 0 up occurs.

        A method that cannot take any support sees a few balanced ones, and its answers are averaged.
        Shapes, embedded: (episodes, clips, width), (clips,), (episodes, queries, width).
        """
        ways, totals = int(labels.max()) + 1, []
        supports = [np.arange(len(labels))] if self.method.takes_any_support else _balanced_supports(labels)
        codes = torch.from_numpy(labels).expand(len(support), -1)
        for part in query.split(_QUERIES, 1):
            tasks = (Task(support[:, rows], codes[:, rows], part, ways, unlabelled) for rows in supports)
            totals.append(torch.stack([self.method(task) for task in tasks]).mean(0))
        return torch.cat(totals, 1)


def whitened_components(examples: Examples, metric: Measure, seed: int) -> tuple[Tensor, Tensor]:
    """Return the centre, and the leading principal axes under the metric, scaled to a mean variance of 1.

    A few hundred clips cannot train a layer on thousands of features.
    Shapes: (dimensions,), (dimensions, WIDTH).
    """
    centre = examples.embeddings.mean(0)
    points = examples.sample(_MOST_CLIPS, np.random.default_rng(seed)).embeddings - centre
    directions = metric(points)
    strengths, axes = (part[..., -WIDTH:] for part in torch.linalg.eigh(points @ directions.T))
    kept = strengths > 1e-5 * strengths[-1]
    projection = directions.T @ (axes[:, kept] / strengths[kept].sqrt())
    scale = (WIDTH * len(points) / strengths[kept].sum()).sqrt()
    return centre, nn.functional.pad(projection * scale, (0, WIDTH - projection.shape[1]))


def project(embeddings: Tensor, centre: Tensor, projection: Tensor) -> Tensor:
    """Centre and project the embeddings, a few at a time."""
    return torch.cat([(part - centre) @ projection for part in embeddings.split(_QUERIES)])


def _balanced_supports(labels: Codes) -> list[Codes]:
    """Rows for a few supports that go through each class's clips in a shuffled order, repeating as needed."""
    random = np.random.default_rng(0)
    members = [random.permutation(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]
    largest = max(map(len, members))
    shots, count = min(_SHOTS, largest), min(_MOST_SUPPORTS, -(-largest // _SHOTS))
    return list(np.hstack([np.resize(rows, (count, shots)) for rows in members]))
