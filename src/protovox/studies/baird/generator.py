"""The study's WaveGAN: one that is trained on Fold-1 now, or one that was."""

import time
from pathlib import Path

from protovox.corpus.corpus import Corpus
from protovox.encoders.hardware import choose_device
from protovox.errors import InputError
from protovox.generation.wavegan.folder import DESCRIPTION, ModelFolder
from protovox.generation.wavegan.model import WaveGan, train_wavegan
from protovox.generation.wavegan.settings import DEFAULT_STEPS, PRESETS
from protovox.generation.wavegan.trainer import Trainer
from protovox.generation.wavegan.training import check_same, read_clips
from protovox.storage.atomic import StrPath
from protovox.text import printable


class GeneratorStage:
    def __init__(
        self,
        fold_1: Corpus,
        folder: Path,
        given: StrPath | None,
        preset: str,
        steps: int | None,
        seed: int,
        device: str,
    ) -> None:
        self._fold_1, self._folder, self._preset, self._seed, self._device = (
            fold_1,
            folder,
            preset,
            seed,
            device,
        )
        self._steps = DEFAULT_STEPS[preset] if steps is None else steps
        self._given = None if given is None else WaveGan(given)
        self._description, self._clips = read_clips(fold_1, PRESETS[preset], seed)
        if self._given is not None:
            stored, wanted = self._given.folder.description, self._description
            if (stored.audio_digest, stored.classes) != (wanted.audio_digest, wanted.classes):
                raise InputError(
                    f"{printable(given)} was not trained on this Fold-1. Train it on the manifest that "
                    "`protovox split` writes with the same --seed, or give its clips as a --candidate."
                )
        elif (folder / DESCRIPTION).exists():
            check_same(ModelFolder.open(folder), self._description)

    def expected_seconds(self) -> float:
        """From one trial step, after another to warm up."""
        about = self._description
        left = sum(max(0, self._steps - done) for done in ModelFolder(self._folder, about).steps())
        if self._given is not None or not left:
            return 0.0
        clips = [self._clips[number] for number in about.groups[0]]
        trainer = Trainer(clips, about.settings, [0], choose_device(self._device))
        trainer.step()
        started = time.monotonic()
        trainer.step()
        return (time.monotonic() - started) * left

    def model(self) -> WaveGan:
        return self._given or train_wavegan(
            self._fold_1,
            self._folder,
            preset=self._preset,
            steps=self._steps,
            seed=self._seed,
            device=self._device,
        )
