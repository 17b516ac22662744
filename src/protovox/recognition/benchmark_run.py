"""Methods on one encoder's view of a benchmark's trials."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import zip_longest

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.encoder_trainer import EncoderTrainer
from protovox.fewshot.episodes import ABSENT, Episodes
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import feature_scale
from protovox.fewshot.held_out import uar_estimate
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import WIDTH, Network, TrainingOptions, project, whitened_components
from protovox.fewshot.scatter import fit_metric
from protovox.fewshot.solvers import PrototypeSolver, solve_with_network
from protovox.fewshot.training import seeded
from protovox.recognition.benchmark_folds import Trial
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Codes, confusion


@dataclass(frozen=True)
class Score:
    """One method on one encoder, with one number of shots."""

    encoder: str
    method: str
    shots: int
    recall: Estimate  # mean over classes; the interval is over held-out units
    episode_ms: float
    training_s: float  # of one fold
    trained_on: int  # labelled clips that it learned from before seeing the support, in a mean fold
    confusion: NDArray[np.int64]  # (label, prediction), over all episodes
    by: dict[str, Estimate]  # the recall of the queries of each "column=value"


@dataclass(frozen=True)
class BenchmarkRun:
    encoder: str
    examples: Examples
    trials: Sequence[Trial]
    units: Codes  # of each clip, for intervals
    training_options: TrainingOptions
    standardise: bool = False
    encoder_trainer: EncoderTrainer | None = None
    parts: Mapping[str, Rows] = field(default_factory=dict)

    def run(self, kind: MethodSpec) -> list[Score]:
        points, shared_s = self._projected if kind.is_learned and self.encoder_trainer is None else ([], 0.0)
        start = time.perf_counter()
        solvers = [self._solver(kind, trial, own) for trial, own in zip_longest(self.trials, points)]
        training_s, clips = 0.0, 0
        if kind.is_learned or self.encoder_trainer is not None:
            training_s = (shared_s + time.perf_counter() - start) / len(solvers)
            clips = sum(len(trial.training) for trial in self.trials) // len(solvers)
        scores = []
        for shots in self.trials[0].episodes:
            start, folds = time.perf_counter(), [trial.episodes[shots] for trial in self.trials]
            answers = [
                _answers(episodes, solve(episodes)) for solve, episodes in zip(solvers, folds, strict=True)
            ]
            episode_ms = 1000 * (time.perf_counter() - start) / sum(map(len, folds))
            queries, chosen = np.concatenate(answers, axis=1)
            labels, predicted = self.examples.labels[queries], self.examples.labels[chosen]
            recall = uar_estimate(self.units[queries], labels, predicted, len(np.unique(queries)))
            by = {
                part: uar_estimate(
                    self.units[queries[own]], labels[own], predicted[own], len(set(queries[own]))
                )
                for part, rows in self.parts.items()
                if (own := np.isin(queries, rows)).any()
            }
            counts = confusion(labels, predicted, self.examples.classes).astype(np.int64)
            scores.append(
                Score(self.encoder, str(kind), shots, recall, episode_ms, training_s, clips, counts, by)
            )
        return scores

    @cached_property
    def _prototypes(self) -> PrototypeSolver:
        planned = [episodes for trial in self.trials for episodes in trial.episodes.values()]
        return PrototypeSolver(self.examples, planned, self.standardise)

    @cached_property
    def _projected(self) -> tuple[list[Tensor], float]:
        """All clips on each trial's principal axes, which every network shares; and the seconds it took."""
        start, points = time.perf_counter(), []
        for trial in self.trials:
            seen = self.examples.take(trial.training)
            scale = feature_scale(seen) if self.standardise else torch.ones(seen.blocks.shape[1:])
            seen = seen.scaled(scale) if self.standardise else seen
            random = np.random.default_rng(self.training_options.seed)
            centre, axes = whitened_components(seen, fit_metric(seen, 1.0), random)
            points.append(project(self.examples.vectors, centre * scale.flatten(), axes / scale.view(-1, 1)))
        return points, time.perf_counter() - start

    def _solver(self, kind: MethodSpec, trial: Trial, points: Tensor | None) -> Callable[[Episodes], Rows]:
        examples, network = self.examples, None
        if points is not None:
            with seeded(self.training_options.seed):
                network = Network(kind, WIDTH, examples.classes)
            network.taught(points, examples.sampler(trial.training), self.training_options)
            points = network.adapter(points).detach()
        elif self.encoder_trainer is not None:
            learned = self.encoder_trainer.train(kind, examples, trial.training, self.training_options)
            network, examples = learned.network, learned.examples
            points = None if network is None else network.embed(examples.vectors)
        if network is not None and points is not None:
            return partial(solve_with_network, network, points, unlabelled=self.training_options.unlabelled)

        solver = (
            self._prototypes
            if self.encoder_trainer is None
            else PrototypeSolver(examples, [*trial.episodes.values()])
        )

        def solve(episodes: Episodes) -> Rows:
            shots = episodes.support.shape[2] - self.training_options.unlabelled
            return solver(replace(episodes, support=episodes.support[:, :, :shots]), kind.distance)

        return solve


def _answers(episodes: Episodes, ways: Rows) -> Rows:
    """Each query's row, and that of a support clip of the way chosen for it. Shape: (2, queries)."""
    chosen = episodes.support[np.arange(len(episodes))[:, None, None], ways, 0]
    return np.stack([episodes.query, chosen])[:, episodes.query != ABSENT]
