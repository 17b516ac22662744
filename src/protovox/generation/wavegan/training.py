"""From a corpus to a trained folder, in rounds that each end with a checkpoint."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from protovox.audio.clip import Waveform
from protovox.corpus.corpus import Corpus
from protovox.encoders.cache import cache_file
from protovox.errors import InputError
from protovox.generation.wavegan import processes
from protovox.generation.wavegan.folder import Description, ModelFolder
from protovox.generation.wavegan.settings import Settings
from protovox.generation.wavegan.trainer import Trainer, prepare
from protovox.stats.scores import encode
from protovox.storage.spill import spill_to_disk

ROUND_S = 120.0

Classes = list[list[Waveform]]


def read_clips(corpus: Corpus, settings: Settings, seed: int) -> tuple[Description, Classes]:
    """Each class's prepared clips, in an order that depends on their audio alone."""
    digests, peaks = [b""] * len(corpus), np.empty(len(corpus))

    def prepared() -> Iterator[tuple[int, Waveform]]:
        for row, samples in corpus.waveforms():
            digests[row] = hashlib.sha256(samples.tobytes()).digest()
            speech, peaks[row] = prepare(samples, settings.emphasis)
            yield row, speech

    clips, labels = spill_to_disk(prepared(), cache_file().parent), encode(corpus.labels)
    ordered = [
        sorted(np.flatnonzero(labels == label), key=digests.__getitem__) for label in np.unique(labels)
    ]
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
    """Who is heard in the clips, or was by a generator that made some of them; empty if that is not known."""
    names = set()
    for speaker, seen in zip(corpus.column("speaker"), corpus.column("trained_on"), strict=True):
        heard = {speaker, *seen.split(";")} - {"", "none"}
        if not heard:
            return []
        names |= heard
    return sorted(names)


def check_same(folder: ModelFolder, wanted: Description) -> None:
    """Raise an `InputError` unless the folder holds the start of the wanted training."""
    stored = folder.description
    for difference, what in (
        (stored.settings != wanted.settings, "another --preset or --conditional"),
        (stored.seed != wanted.seed, f"--seed {stored.seed}"),
        (replace(stored, peaks=wanted.peaks) != wanted, "other clips, labels or speakers"),
    ):
        if difference:
            raise InputError(
                f"{folder.path} holds a WaveGAN trained with {what}. "
                "Repeat that command to resume it, or choose another --out."
            )


def train(
    folder: ModelFolder, classes: Classes, steps: int, device: torch.device, advance: Callable[[int], None]
) -> Iterator[list[int]]:
    """Train each generator up to `steps`, the hindmost first; yields their steps at each checkpoint."""
    about, done = folder.description, folder.steps()
    current, trainer = -1, None
    while min(done) < steps:
        group = done.index(min(done))
        if trainer is None or group != current:
            members = [classes[number] for number in about.groups[group]]
            current, trainer = group, Trainer(members, about.settings, [about.seed, group], device)
            folder.resume(group, trainer)
        started, late = time.monotonic(), torch.zeros(1, device=device)
        while len(trainer.losses) < steps and not late:
            trainer.step()
            if not all(map(math.isfinite, trainer.losses[-1])):
                raise InputError(
                    f"Training diverged at step {len(trainer.losses):,}. {folder.path} keeps the last "
                    "checkpoint; for more steps, train with another --seed into a new --out."
                )
            advance(1)
            processes.average([late.fill_(time.monotonic() - started > ROUND_S)])  # all stop together
        if processes.rank() == 0:
            folder.save(group, trainer)
        processes.wait()
        done[group] = len(trainer.losses)
        yield done
