"""The methods that are trained on episodes of vectors: their input, their training and their use."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from protovox.errors import InputError
from protovox.fewshot.episodes import Sampler
from protovox.fewshot.examples import Examples
from protovox.fewshot.methods.base import Task
from protovox.fewshot.methods.registry import SCHEDULES, MethodSpec
from protovox.fewshot.scatter import Measure
from protovox.fewshot.training import Schedule, Trainer, seeded
from protovox.stats.scores import Codes

WIDTH = 128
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
        """The schedule with these changes, and with episodes that the sampler can fill."""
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

    def __init__(self, kind: MethodSpec, dimensions: int, classes: int, projected: bool = True) -> None:
        """Without `projected`, the vectors come from an encoder that is trained along with the network."""
        super().__init__()
        self.kind, self.options = kind, {"dimensions": dimensions, "classes": classes, "projected": projected}
        self.register_buffer("centre", torch.zeros(dimensions))
        self.register_buffer("projection", torch.zeros(dimensions, WIDTH) if projected else None)
        self.adapter = nn.Linear(WIDTH if projected else dimensions, WIDTH, bias=False)
        if projected:
            nn.init.eye_(self.adapter.weight)
        self.method = kind.build(WIDTH, classes)

    @classmethod
    def trained(
        cls, kind: MethodSpec, examples: Examples, metric: Measure, training_options: TrainingOptions
    ) -> "Network":
        """Train on episodes of the examples, as seen under their metric."""
        centre, projection = whitened_components(
            examples, metric, np.random.default_rng(training_options.seed)
        )
        with seeded(training_options.seed):
            network = cls(kind, len(centre), examples.classes)
        network.centre, network.projection = centre, projection
        return network.taught(
            project(examples.vectors, centre, projection), examples.sampler(), training_options
        )

    def taught(self, points: Tensor, sampler: Sampler, training_options: TrainingOptions) -> "Network":
        """Itself, after training on clips that are already projected."""
        schedule = training_options.applied(SCHEDULES[self.kind.name], sampler)
        trainer = Trainer(
            self.adapter, self.method, lambda rows, _: points[rows], sampler, schedule, training_options.seed
        )
        if sampler.most_shots().any():  # with one clip of each class, it stays as it starts
            trainer.run(description=f"Training {self.kind}")
        return self.eval()

    @torch.no_grad()
    def embed(self, vectors: Tensor) -> Tensor:
        return self.adapter(
            vectors if self.projection is None else project(vectors, self.centre, self.projection)
        )

    @torch.no_grad()
    def logits(
        self, support: Tensor, labels: Codes, query: Tensor, unlabelled: Tensor | None = None
    ) -> Tensor:
        """Log-probabilities from a support of any size, in which each label from 0 up occurs.

        The siamese network compares with every clip. The others see balanced supports of the size that they
        were trained on, and their answers are averaged.
        Shapes, embedded: (episodes, clips, width), (clips,), (episodes, queries, width).
        """
        ways, totals = int(labels.max()) + 1, []
        supports = [np.arange(len(labels))] if self.kind.name == "siamese" else _balanced_supports(labels)
        for part in query.split(_QUERIES, 1):
            tasks = (
                Task(
                    support[:, rows],
                    torch.from_numpy(labels[rows]).expand(len(support), -1),
                    part,
                    ways,
                    unlabelled,
                )
                for rows in supports
            )
            totals.append(torch.stack([self.method(task) for task in tasks]).mean(0))
        return torch.cat(totals, 1)


def whitened_components(
    examples: Examples, metric: Measure, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The centre, and the leading principal axes under the metric, scaled to a mean variance of 1.

    A few hundred clips cannot train a layer on thousands of features.
    Shapes: (dimensions,), (dimensions, WIDTH).
    """
    centre = examples.vectors.mean(0)
    points = examples.sample(_MOST_CLIPS, random).vectors - centre
    directions = metric(points)
    strengths, axes = (part[..., -WIDTH:] for part in torch.linalg.eigh(points @ directions.T))
    kept = strengths > 1e-5 * strengths[-1]
    projection = directions.T @ (axes[:, kept] / strengths[kept].sqrt())
    scale = (WIDTH * len(points) / strengths[kept].sum()).sqrt()
    return centre, nn.functional.pad(projection * scale, (0, WIDTH - projection.shape[1]))


def project(vectors: Tensor, centre: Tensor, projection: Tensor) -> Tensor:
    return torch.cat([(part - centre) @ projection for part in vectors.split(_QUERIES)])


def _balanced_supports(labels: Codes) -> list[Codes]:
    """Rows for a few supports that go through each class's clips in a shuffled order, repeating as needed."""
    random = np.random.default_rng(0)
    members = [random.permutation(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]
    largest = max(map(len, members))
    shots, count = min(_SHOTS, largest), min(_MOST_SUPPORTS, -(-largest // _SHOTS))
    return list(np.hstack([np.resize(rows, (count, shots)) for rows in members]))
