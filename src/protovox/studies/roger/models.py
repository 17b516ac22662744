"""Training and testing one model of the study."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from protovox.audio.clip import RATE, Waveform
from protovox.audio.decode import decode_all
from protovox.audio.endpoints import without_pauses
from protovox.audio.transforms.waveform import change_speed
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.load import trainable
from protovox.encoders.segments import are_short_segments, span_in, stretches_around
from protovox.encoders.trainable.sequence import SequenceEncoder
from protovox.fewshot.checkpoints import Checkpoint
from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.base import Task
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.methods.siamese import Siamese
from protovox.fewshot.training import Schedule, Trainer, seeded
from protovox.progress import progress
from protovox.stats.scores import Codes
from protovox.studies.common import episode_seconds
from protovox.studies.roger.plan import LARGER, SIAMESE, Preset, Run
from protovox.studies.roger.split import Split

_QUERIES = 1024  # tested at once
_SPEEDS = [1.0, 0.88, 0.94, 1.06, 1.12]  # other voices, as if of longer or shorter vocal tracts
_SHIFTS = [0, -RATE // 100, RATE // 100]  # of a segment in its recording, in samples


@dataclass(frozen=True)
class Outcome:
    """A model's answers on the test clips, and what it cost."""

    predicted: Codes  # for the test rows
    parameters: int
    training_s: float
    testing_s: float


class Models:
    """Trains each run for a fixed number of episodes, so that no further labels are spent on stopping it."""

    def __init__(
        self, corpus: Corpus, split: Split, preset: Preset, folder: Path, seed: int, device: torch.device
    ) -> None:
        self._split, self._preset, self._folder, self._seed = split, preset, folder, seed
        self._device, self._design = device, cast(type[SequenceEncoder], trainable(preset.encoder))
        with seeded(seed):
            reader = self._design(**preset.options)
        self.options = reader.options
        self._augmented = AugmentedFeatures(corpus, reader, preset.augment)
        self._plain = AugmentedFeatures(corpus, reader, augment=False)

    def expected_seconds(self, runs: Sequence[Run]) -> float:
        """Extrapolate from trial episodes of the first unfinished run, by examples and weights."""
        self._augmented(np.concatenate([self._split.examples(run, self._seed) for run in runs]))  # one pass
        left = {run: self._checkpoint(run)[0] for run in runs}
        costs = {run: run.examples * _size(each.trainer) for run, each in left.items() if each.steps_left}
        if not costs:
            return 0.0
        first = next(iter(costs))
        seconds = episode_seconds(left[first].trainer) / costs[first]
        return seconds * sum(cost * max(0, left[run].steps_left) for run, cost in costs.items())

    def outcome(self, run: Run) -> Outcome:
        """Train the run's model, and classify every test clip against all of the run's examples."""
        checkpoint, rows = self._checkpoint(run)
        checkpoint.finish()
        trainer, split = checkpoint.trainer, self._split
        features = [[each[0] for each in part] for part in (self._augmented(rows), self._plain(split.test))]
        started = time.perf_counter()
        support, queries = map(cast(SequenceEncoder, trainer.encoder).embed, features)
        labels, method = torch.from_numpy(split.labels[rows])[None], trainer.method.cpu()
        with torch.no_grad():
            tasks = (
                Task(support[None], labels, part[None], len(split.classes))
                for part in queries.split(_QUERIES)
            )
            predicted = torch.cat([method.logits(task)[0].argmax(1) for task in tasks]).numpy()
        return Outcome(predicted, _size(trainer), checkpoint.seconds, time.perf_counter() - started)

    def _checkpoint(self, run: Run) -> tuple[Checkpoint, Rows]:
        preset, rows, options = self._preset, self._split.examples(run, self._seed), self.options
        versions, labels, seed = self._augmented(rows), self._split.labels[rows], self._seed + run.repeat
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
            chosen = random.integers(len(versions[0]), size=len(drawn))
            return encoder.collate([versions[row][n] for row, n in zip(drawn, chosen, strict=True)])

        trainer = Trainer(encoder, method.to(self._device), inputs, Sampler(labels), schedule, seed)
        recipe = [encoder.name, options, run.method, run.without, len(versions[0]), labels.tolist()]
        return Checkpoint(trainer, self._folder, recipe, (each[0] for each in versions)), rows


def _size(trainer: Trainer) -> int:
    return sum(each.numel() for each in trainer.parameters)


class AugmentedFeatures:
    """The features of each clip in several versions, of which the first is unaltered. Each is made once."""

    def __init__(self, corpus: Corpus, reader: SequenceEncoder, augment: bool) -> None:
        self._corpus, self._reader, self._made = corpus, reader, dict[int, list[Tensor]]()
        self._speeds, self._shifts = (_SPEEDS, _SHIFTS) if augment else (_SPEEDS[:1], _SHIFTS[:1])
        self._read = self._segments if are_short_segments(corpus.clips or ()) else self._clips

    def __call__(self, rows: Rows) -> list[list[Tensor]]:
        """Return each row's versions, reading only the clips that are new."""
        new = np.setdiff1d(rows, list(self._made))
        with progress("Reading clips", len(new)) as advance:
            for place, versions in self._read(self._corpus.take(new)):
                self._made[new[place]] = versions
                advance(1)
        return [self._made[row] for row in rows]

    def _clips(self, corpus: Corpus) -> Iterator[tuple[int, list[Tensor]]]:
        for row, samples in corpus.waveforms():
            yield row, list(map(self._reader.features, self._voices(without_pauses(samples))))

    def _segments(self, corpus: Corpus) -> Iterator[tuple[int, list[Tensor]]]:
        clips = corpus.clips or ()
        stretches, members = stretches_around(clips)
        for number, recording in decode_all(stretches):
            rows, length = members[number], len(recording.samples)
            spans = np.array([span_in(clips[row], stretches[number], length) for row in rows])
            shifted = np.concatenate([spans + shift for shift in self._shifts]) / length
            voices = self._voices(recording.samples)
            versions = [each for v in voices for each in self._reader.features_within(v, shifted.tolist())]
            yield from ((row, versions[place :: len(rows)]) for place, row in enumerate(rows))

    def _voices(self, samples: Waveform) -> Sequence[Waveform]:
        return [samples if speed == 1 else change_speed(samples, speed) for speed in self._speeds]
