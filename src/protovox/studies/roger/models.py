"""Training and testing one model of the study."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.load import trainable
from protovox.encoders.trainable.sequence import SequenceEncoder
from protovox.fewshot.checkpoints import Checkpoint
from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.base import Task
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.methods.siamese import Siamese
from protovox.fewshot.training import Schedule, Trainer, seeded
from protovox.stats.scores import Codes
from protovox.studies.roger.features import AugmentedFeatures
from protovox.studies.roger.plan import LARGER, SIAMESE, Preset, Run
from protovox.studies.roger.split import Split

_QUERIES = 1024  # tested at once


@dataclass(frozen=True)
class Outcome:
    predicted: Codes  # for the test rows
    parameters: int
    training_s: float
    testing_s: float


class Models:
    """Trains each run for a fixed number of episodes, so that no further labels are spent on stopping it."""

    def __init__(
        self, corpus: Corpus, sides: Split, preset: Preset, folder: Path, seed: int, device: torch.device
    ) -> None:
        self._sides, self._preset, self._folder, self._seed = sides, preset, folder, seed
        self._device, self._design = device, cast(type[SequenceEncoder], trainable(preset.encoder))
        with seeded(seed):
            reader = self._design(**preset.options)
        self.options = reader.options
        self._views, self._plain = (
            AugmentedFeatures(corpus, reader, augment) for augment in (preset.augment, False)
        )

    def expected_seconds(self, runs: Sequence[Run]) -> float:
        """From two trial episodes of the first unfinished run, in proportion to examples and weights."""
        self._views(np.concatenate([self._sides.examples(run, self._seed) for run in runs]))  # in one reading
        left = {run: self._checkpoint(run)[0] for run in runs}
        costs = {run: run.examples * _size(each.trainer) for run, each in left.items() if each.steps_left}
        if not costs:
            return 0.0
        trial = left[first := next(iter(costs))].trainer
        trial.run(len(trial.losses) + 1, "Timing")
        started = time.perf_counter()
        trial.run(len(trial.losses) + 1, "Timing")
        seconds = (time.perf_counter() - started) / costs[first]
        return seconds * sum(cost * max(0, left[run].steps_left) for run, cost in costs.items())

    def outcome(self, run: Run) -> Outcome:
        """Every test clip is classified against all of the run's examples."""
        checkpoint, rows = self._checkpoint(run)
        checkpoint.finish()
        trainer, sides = checkpoint.trainer, self._sides
        features = [[views[0] for views in each] for each in (self._views(rows), self._plain(sides.test))]
        started = time.perf_counter()
        support, queries = map(cast(SequenceEncoder, trainer.encoder).vectors, features)
        labels, method = torch.from_numpy(sides.labels[rows])[None], trainer.method.cpu()
        with torch.no_grad():
            tasks = (
                Task(support[None], labels, part[None], len(sides.classes))
                for part in queries.split(_QUERIES)
            )
            predicted = torch.cat([method.logits(task)[0].argmax(1) for task in tasks]).numpy()
        return Outcome(predicted, _size(trainer), checkpoint.seconds, time.perf_counter() - started)

    def _checkpoint(self, run: Run) -> tuple[Checkpoint, Rows]:
        preset, rows, options = self._preset, self._sides.examples(run, self._seed), self.options
        views, labels, seed = self._views(rows), self._sides.labels[rows], self._seed + run.repeat
        if run.without == "size":
            options = options | {"units": 4 * round(options["units"] * LARGER / 4)}
        with seeded(seed):
            encoder = self._design(**options).to(self._device)
        method = Siamese(encoder.width, run.without != "pairs") if run.method == SIAMESE else Prototypical()
        shots = run.shots if run.queries else run.shots // 2
        schedule = Schedule(
            Shape(None, shots, max(1, int(np.bincount(labels).max()) - shots)),  # every example is in it
            preset.episodes,
            learning_rate=preset.learning_rate,
            halve_every=-(-preset.episodes // 4),
            clip_norm=encoder.clip_norm,
        )

        def inputs(drawn: Rows, random: np.random.Generator) -> object:
            chosen = random.integers(len(views[0]), size=len(drawn))
            return encoder.collate([views[row][view] for row, view in zip(drawn, chosen, strict=True)])

        trainer = Trainer(encoder, method.to(self._device), inputs, Sampler(labels), schedule, seed)
        recipe = [encoder.name, options, run.method, run.without, len(views[0]), labels.tolist()]
        return Checkpoint(trainer, self._folder, recipe, (each[0] for each in views)), rows


def _size(trainer: Trainer) -> int:
    return sum(each.numel() for each in trainer.parameters)
