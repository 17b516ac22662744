"""Training that survives an interruption."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from protovox.errors import InputError
from protovox.fewshot.training import TrainingLoop
from protovox.progress import progress
from protovox.storage.atomic import atomic_file
from protovox.text import printable

FORMAT_VERSION = 1  # of the files, whose names depend on it
_SAVE_EVERY = 50  # steps

Loop = TypeVar("Loop", bound=TrainingLoop)


class Checkpoint(Generic[Loop]):
    """A trainer, taken up where it was left. Its file is named after all that the result depends on."""

    def __init__(self, trainer: Loop, folder: Path, recipe: object, features: Iterable[Tensor]) -> None:
        inputs = [FORMAT_VERSION, recipe, trainer.schedule, trainer.seed]
        digest = hashlib.sha256(json.dumps(inputs, default=str).encode())
        for each in features:
            digest.update(each.numpy().tobytes())
        self.trainer, self.file = trainer, folder / f"{digest.hexdigest()[:16]}.safetensors"
        self.seconds = 0.0  # of training, over all runs
        if self.file.exists():
            try:
                trainer.resume(state := load_file(self.file))
                self.seconds = state["seconds"].item()
            except (SafetensorError, KeyError) as error:
                raise InputError(
                    f"{printable(self.file)} is damaged. Delete it, and that model is trained again."
                ) from error

    @property
    def steps_left(self) -> int:
        """How many steps of the schedule are still to be trained."""
        return self.trainer.schedule.steps - len(self.trainer.losses)

    def finish(self, description: str = "Episodes", saved: Callable[[], None] = lambda: None) -> None:
        """Train to the end, saving on the way, and calling `saved` each time."""
        steps = self.trainer.schedule.steps
        with progress(description, steps) as advance:
            advance(len(self.trainer.losses))
            while (done := len(self.trainer.losses)) < steps:
                started = time.perf_counter()
                self.trainer.run(min(done + _SAVE_EVERY, steps), "")
                self.seconds += time.perf_counter() - started
                with atomic_file(self.file) as partial:
                    seconds = torch.tensor(self.seconds, dtype=torch.float64)
                    save_file(self.trainer.state() | {"seconds": seconds}, partial)
                advance(len(self.trainer.losses) - done)
                saved()
        self.trainer.modules.eval()
