"""From a corpus to a trained folder, in rounds that each end with a checkpoint."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from protovox.audio.clip import Waveform
from protovox.corpus.corpus import Corpus
from protovox.encoders.cache import cache_file
from protovox.errors import InputError
from protovox.generation.wavegan import processes, report
from protovox.generation.wavegan.folder import DESCRIPTION, Description, ModelFolder
from protovox.generation.wavegan.trainer import PRESETS, Settings, Trainer, prepare
from protovox.progress import notice, progress
from protovox.stats.scores import encode
from protovox.storage.atomic import check_outputs
from protovox.storage.spill import spill_to_disk
from protovox.text import counted, duration, quoted

ROUND_S = 120.0  # of training between two checkpoints
_DEFAULT_STEPS = {"paper": 100_000, "cpu": 8_000}
_CHECKPOINTS = "checkpoint-*.safetensors"


class Training:
    """The training of a WaveGAN into a folder, taken up where an earlier run left it."""

    def __init__(self, corpus: Corpus, path: Path, settings: Settings, steps: int, seed: int) -> None:
        earlier = [file for glob in (_CHECKPOINTS, *report.OUTPUTS) for file in path.glob(glob)]
        check_outputs([path / DESCRIPTION, *earlier])
        description, self._clips = read_clips(corpus, settings, seed)
        self.folder, self._steps = ModelFolder(path, description), steps
        if (path / DESCRIPTION).exists() or any(path.glob(_CHECKPOINTS)):
            self.folder = ModelFolder.open(path)
            self._check_same(description)
        self._done = self.folder.steps()

    @property
    def steps_left(self) -> int:
        """Count the steps that remain, over all generators."""
        return sum(max(0, self._steps - done) for done in self._done)

    def trainer(self, group: int, device: torch.device) -> Trainer:
        """Make the trainer of one generator, at its last checkpoint."""
        about = self.folder.description
        clips = [self._clips[number] for number in about.groups[group]]
        trainer = Trainer(clips, about.settings, [about.seed, group], device)
        self.folder.resume(group, trainer)
        return trainer

    def run(self, device: torch.device) -> None:
        """Train in rounds, each for the generator that is furthest behind. The first process reports."""
        first, due, started = processes.rank() == 0, self.steps_left, time.monotonic()
        processes.wait()  # until all have read the folder
        if first:
            clips = sum(self.folder.description.clips)
            notice(f"{counted(due, 'step')} of WaveGAN to go, on {counted(clips, 'clip')}.")
        trainer_of = lru_cache(maxsize=1)(self.trainer)
        with progress("Training WaveGAN", due, shown=first) as advance:
            while self.steps_left:
                group = self._done.index(min(self._done))
                self._round(group, trainer_of(group, device), advance)
                if first and (left := self.steps_left):
                    report.write_progress(self.folder, device)
                    remaining = (time.monotonic() - started) * left / (due - left)
                    notice(f"Saved. {counted(left, 'step')} to go, in {duration(remaining)}.")
        if first:
            report.write_progress(self.folder, device)

    def _check_same(self, wanted: Description) -> None:
        stored = self.folder.description
        for difference, what in (
            (stored.settings != wanted.settings, "another --preset or --conditional"),
            (stored.seed != wanted.seed, f"--seed {stored.seed}"),
            (replace(stored, peaks=wanted.peaks) != wanted, "other clips, labels or speakers"),
        ):
            if difference:
                raise InputError(
                    f"{self.folder.path} holds a WaveGAN trained with {what}. "
                    "Repeat that command to resume it, or choose another --out."
                )

    def _round(self, group: int, trainer: Trainer, advance: Callable[[int], None]) -> None:
        started, late = time.monotonic(), torch.zeros(1, device=trainer.device)
        while len(trainer.losses) < self._steps and not late:
            trainer.step()
            if not all(map(math.isfinite, trainer.losses[-1])):
                raise InputError(
                    f"Training diverged at step {len(trainer.losses):,}. {self.folder.path} keeps the last "
                    "checkpoint; for more steps, train with another --seed into a new --out."
                )
            advance(1)
            processes.average([late.fill_(time.monotonic() - started > ROUND_S)])  # all stop together
        if processes.rank() == 0:
            self.folder.save(group, trainer)
        processes.wait()
        self._done[group] = len(trainer.losses)


def from_preset(preset: str, steps: int | None) -> tuple[Settings, int]:
    """Return a preset's settings, and its steps unless others are given."""
    if preset not in PRESETS:
        raise InputError(f"--preset takes {' or '.join(PRESETS)}, not {quoted(preset)}.")
    if steps is not None and steps < 1:
        raise InputError("--steps must be at least 1.")
    return PRESETS[preset], steps or _DEFAULT_STEPS[preset]


def read_clips(corpus: Corpus, settings: Settings, seed: int) -> tuple[Description, list[list[Waveform]]]:
    """Describe a training, and prepare each class's clips, in an order that depends on their audio alone."""
    digests, peaks = [b""] * len(corpus), np.empty(len(corpus))

    def prepared() -> Iterator[tuple[int, Waveform]]:
        for row, samples in corpus.waveforms():
            digests[row] = hashlib.sha256(samples.tobytes()).digest()
            speech, peaks[row] = prepare(samples, settings.emphasis)
            yield row, speech

    clips, labels = spill_to_disk(prepared(), cache_file().parent), encode(corpus.labels)
    ordered = [sorted(np.flatnonzero(labels == each), key=digests.__getitem__) for each in np.unique(labels)]
    description = Description(
        settings,
        seed,
        corpus.classes,
        [len(rows) for rows in ordered],
        [float(np.median(peaks[rows])) for rows in ordered],
        _speakers(corpus),
        hashlib.sha256(b"".join(digests[row] for rows in ordered for row in rows)).hexdigest(),
    )
    return description, [[clips[row] for row in rows] for rows in ordered]


def _speakers(corpus: Corpus) -> list[str]:
    """The speakers of the clips, and those behind any generated ones; empty if some are not known."""
    names = set()
    for speaker, seen in zip(corpus.column("speaker"), corpus.column("trained_on"), strict=True):
        voices = {speaker, *seen.split(";")} - {"", "none"}
        if not voices:
            return []
        names |= voices
    return sorted(names)
