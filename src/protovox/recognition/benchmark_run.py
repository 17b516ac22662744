"""The folds and episodes of a benchmark, and the methods' scores on them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import zip_longest

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from protovox.corpus.corpus import Texts
from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.fewshot.encoder_trainer import EncoderTrainer
from protovox.fewshot.episodes import ABSENT, Episodes, Sampler, Shape
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import feature_scale
from protovox.fewshot.held_out import uar_estimate
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import WIDTH, Network, TrainingOptions, project, whitened_components
from protovox.fewshot.scatter import fit_metric
from protovox.fewshot.solvers import PrototypeSolver, solve_with_network
from protovox.fewshot.training import seeded
from protovox.progress import notice
from protovox.splits.folds import even_folds
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Codes, confusion, encode
from protovox.text import printable

Solver = Callable[[Episodes], Rows]
_USUAL_SHOTS = (1, 5, 20)


@dataclass(frozen=True)
class Fold:
    """What may be trained on, and the episodes to test with afterwards."""

    training: Rows
    episodes: dict[int, Episodes]  # by shots


@dataclass(frozen=True)
class Protocol:
    """Queries come from held-out groups. With `new_classes`, the episodes' classes are held out too."""

    shots: Sequence[int] | None = None  # None: those of the usual ones that every class can supply
    ways: int | None = None
    queries: int = 5
    episodes: int = 200  # for each number of shots, over all folds
    folds: int = 5
    new_classes: bool = False
    unlabelled: int = 0  # further clips of each class in the support, shown without their label

    def __post_init__(self) -> None:
        if self.shots is not None and min(self.shots, default=0) < 1:
            raise InputError("--shots takes numbers from 1, as in 1,5,20.")
        if min(self.queries, self.episodes) < 1:
            raise InputError("--queries and --episodes must be at least 1.")
        if self.folds < 2 or (self.ways is not None and self.ways < 2):
            raise InputError("--folds and --ways must be at least 2.")

    def ways_of(self, classes: int) -> int:
        """Return the number of ways for a corpus of so many classes."""
        ways = self.ways or (max(2, min(5, classes // 2)) if self.new_classes else classes)
        if classes < ways * (1 + self.new_classes):
            reason = ", half of them to train on" if self.new_classes else ""
            raise InputError(
                f"{ways} ways need {ways * (1 + self.new_classes)} classes{reason}, but there are {classes}. "
                "Use fewer --ways, or add classes."
            )
        return ways

    def draw(
        self, labels: Texts, groups: Codes, balance: Sequence[Texts], random: np.random.Generator
    ) -> list[Fold]:
        """Draw all episodes once, so that every method and encoder meets the same ones."""
        codes = encode(labels)
        classes, folds = codes.max() + 1, even_folds(groups, codes, self.folds, random)
        ways = self.ways_of(classes)
        parts = min(self.folds, classes // ways) if self.new_classes else 1
        part_of = (random.permutation(classes) % parts)[codes]
        splits = []
        for number in range(max(parts, folds.max() + 1)):
            queried, tested = folds == number % (folds.max() + 1), part_of == number % parts
            training = np.flatnonzero(~queried & ~tested if self.new_classes else ~queried)
            if (queried & tested).any():
                splits.append((training, Sampler(labels, groups, balance, np.flatnonzero(tested), queried)))
        most = min(sampler.most_shots.min() for _, sampler in splits) - self.unlabelled
        shots = sorted(set(self.shots or [each for each in _USUAL_SHOTS if each <= most] or [1]))
        count = -(-self.episodes // len(splits))
        shapes = {each: Shape(ways, each + self.unlabelled, self.queries) for each in shots}
        return [
            Fold(training, {each: sampler.draw(shape, count, random) for each, shape in shapes.items()})
            for training, sampler in splits
        ]

    def settings(self, drawn: Sequence[Fold]) -> dict[str, object]:
        """Return the fields, with the sizes that were really drawn."""
        shots = list(drawn[0].episodes)
        count, ways = drawn[0].episodes[shots[0]].classes.shape
        return vars(replace(self, shots=shots, ways=ways, episodes=count * len(drawn), folds=len(drawn)))


@dataclass(frozen=True)
class Score:
    """The result of one method on one encoder, with one number of shots."""

    encoder: str
    method: str
    shots: int
    recall: Estimate  # the UAR; the interval is over held-out units
    episode_ms: float
    training_s: float  # of one fold
    trained_on: int  # labelled clips that it learned from before seeing the support, in a mean fold
    confusion: NDArray[np.int64]  # (label, prediction), over all episodes
    by: dict[str, Estimate]  # the UAR of the queries of each "column=value"


@dataclass(frozen=True)
class BenchmarkRun:
    """One encoder's embeddings and the benchmark's folds, on which each method is scored in turn."""

    encoder: str
    examples: Examples
    folds: Sequence[Fold]
    units: Codes  # of each clip, for intervals
    options: TrainingOptions
    standardise: bool = False
    encoder_trainer: EncoderTrainer | None = None
    parts: Mapping[str, Rows] = field(default_factory=dict)

    def score(self, spec: MethodSpec) -> list[Score]:
        """Train the method on each fold if it needs that, and score it for each number of shots."""
        notice(f"Running {spec} on {printable(self.encoder)}.")
        points, shared_s = self._projected if spec.is_learned and self.encoder_trainer is None else ([], 0.0)
        start, labels = time.perf_counter(), self.examples.labels
        solvers = [self._solver(spec, fold, own) for fold, own in zip_longest(self.folds, points)]
        training_s, clips, scores = 0.0, 0, []
        if spec.is_learned or self.encoder_trainer is not None:
            training_s = (shared_s + time.perf_counter() - start) / len(solvers)
            clips = sum(len(fold.training) for fold in self.folds) // len(solvers)
        for shots in self.folds[0].episodes:
            start, episodes = time.perf_counter(), [fold.episodes[shots] for fold in self.folds]
            queries, chosen = np.concatenate(list(map(_answers, solvers, episodes)), axis=1)
            episode_ms = 1000 * (time.perf_counter() - start) / sum(map(len, episodes))
            masks = {part: np.isin(queries, rows) for part, rows in self.parts.items()}
            by = {part: self._uar(queries[own], chosen[own]) for part, own in masks.items() if own.any()}
            counts = confusion(labels[queries], labels[chosen], self.examples.classes).astype(np.int64)
            uar = self._uar(queries, chosen)
            scores.append(
                Score(self.encoder, str(spec), shots, uar, episode_ms, training_s, clips, counts, by)
            )
        return scores

    def _uar(self, queries: Rows, chosen: Rows) -> Estimate:
        labels = self.examples.labels
        return uar_estimate(self.units[queries], labels[queries], labels[chosen], len(np.unique(queries)))

    @cached_property
    def _prototypes(self) -> PrototypeSolver:
        planned = [episodes for fold in self.folds for episodes in fold.episodes.values()]
        return PrototypeSolver(self.examples, planned, self.standardise)

    @cached_property
    def _projected(self) -> tuple[list[Tensor], float]:
        """All clips on each fold's principal axes, which every network shares; and the seconds it took."""
        start, points = time.perf_counter(), []
        for fold in self.folds:
            seen = self.examples.take(fold.training)
            scale = feature_scale(seen) if self.standardise else torch.ones(seen.blocks.shape[1:])
            seen = seen.scaled(scale) if self.standardise else seen
            centre, axes = whitened_components(seen, fit_metric(seen, 1.0), self.options.seed)
            points.append(
                project(self.examples.embeddings, centre * scale.flatten(), axes / scale.view(-1, 1))
            )
        return points, time.perf_counter() - start

    def _solver(self, spec: MethodSpec, fold: Fold, points: Tensor | None) -> Solver:
        examples, options, unlabelled = self.examples, self.options, self.options.unlabelled
        if points is not None:
            with seeded(options.seed):
                network = Network(spec, WIDTH, examples.classes)
            network.train_on(points, examples.sampler(fold.training), options)
            return partial(solve_with_network, network, network.adapter(points).detach(), unlabelled)
        if self.encoder_trainer is None:
            return partial(self._prototypes.solve, spec.distance, unlabelled)
        learned = self.encoder_trainer.train(spec, examples, fold.training, options)
        if learned.network is not None:
            points = learned.network.embed(learned.examples.embeddings)
            return partial(solve_with_network, learned.network, points, unlabelled)
        prototypes = PrototypeSolver(learned.examples, [*fold.episodes.values()])
        return partial(prototypes.solve, spec.distance, unlabelled)


def _answers(solve: Solver, episodes: Episodes) -> Rows:
    """Return each query's row, and that of a support clip of the way chosen for it. Shape: (2, queries)."""
    chosen = episodes.support[np.arange(len(episodes))[:, None, None], solve(episodes), 0]
    return np.stack([episodes.query, chosen])[:, episodes.query != ABSENT]
