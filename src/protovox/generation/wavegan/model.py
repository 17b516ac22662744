"""`protovox.train_wavegan` and `protovox.WaveGan`."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from html import escape
from pathlib import Path

import numpy as np
import torch

from protovox.audio.transforms.chain import parse
from protovox.corpus.corpus import Corpus, check_rows
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.options import ReadOptions
from protovox.encoders.hardware import choose_device
from protovox.errors import InputError
from protovox.generation.augment import with_audio
from protovox.generation.new_corpus import NewClip, NewCorpus, check_folder, make_corpus
from protovox.generation.wavegan import processes, report, training
from protovox.generation.wavegan.folder import DESCRIPTION, ModelFolder
from protovox.generation.wavegan.settings import DEFAULT_STEPS, PRESETS, Settings
from protovox.progress import notice, progress
from protovox.storage.atomic import StrPath, check_outputs
from protovox.text import counted, duration, listed, printable, quoted


class WaveGan:
    """A trained WaveGAN, read from its folder."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = ModelFolder.open(Path(folder).expanduser().resolve())

    def generate(
        self,
        per_class: int | None = None,
        *,
        out: StrPath | None = None,
        fill: bool = False,
        low_pass_hz: float | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> NewCorpus:
        """Generate clips of about a second. Their `trained_on` column names the speakers that the model saw.

        Args:
            per_class: Clips of each class. The default is as many as the class had in training.
            out: A folder for the new corpus. Without it, the audio stays in memory.
            fill: Only as many as bring each training class up to `per_class`, or else to the largest class.
            low_pass_hz: Remove what lies above this, against the shimmer of generated audio.
        """
        about, counts = self.folder.description, self._counts(per_class, fill)
        filters = [] if low_pass_hz is None else parse(f"low-pass={low_pass_hz}")
        if 0 in self.folder.steps():
            raise InputError(
                f"{printable(self.folder.path)} has untrained classes. Repeat the training command."
            )
        if out is not None:
            check_folder(out)
        where = choose_device(device)

        def clips() -> Iterator[NewClip]:
            for row, (number, samples) in enumerate(self.folder.sample(dict(enumerate(counts)), seed, where)):
                columns = {"label": about.classes[number], "trained_on": ";".join(about.speakers)}
                for step in filters:
                    samples, drawn = step.apply(samples, np.random.default_rng(seed))
                    columns |= drawn
                yield NewClip(row, f"wavegan_{columns['label']}", samples, columns)

        return make_corpus("wavegan", clips(), sum(counts), out)

    def _counts(self, per_class: int | None, fill: bool) -> list[int]:
        real = self.folder.description.clips
        if per_class is not None and per_class < 1:
            raise InputError("--per-class must be at least 1.")
        target = per_class or max(real)
        counts = [max(0, target - clips) if fill else per_class or clips for clips in real]
        if not any(counts):
            raise InputError(f"Every class has {counted(target, 'clip')} already. Give a higher --per-class.")
        check_rows(sum(counts), "The generated corpus")
        return counts

    def __repr__(self) -> str:
        return report.summary(self.folder)

    def _repr_html_(self) -> str:
        plot = report.loss_plot(self.folder) if any(self.folder.steps()) else ""
        return f"<pre>{escape(repr(self))}</pre>{plot}"


def train_wavegan(
    corpus: Source,
    out: StrPath,
    *,
    preset: str = "cpu",
    steps: int | None = None,
    conditional: bool | None = None,
    seed: int = 0,
    device: str = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> WaveGan:
    """Train a WaveGAN on a corpus, or on its `train` rows if it has a split. The same call resumes it.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path` or `audio`.
        out: The model's folder.
        preset: "cpu" for a small model, or "paper" for that of Donahue et al. (2019).
        steps: The total for each generator, those of earlier calls included.
        conditional: One generator for all classes (as in "cpu"), or one for each (as in "paper").
        label, pattern, label_map, classes, skip_bad: How to read the corpus.
    """
    settings = preset_settings(preset)
    settings = settings if conditional is None else replace(settings, conditional=conditional)
    steps = DEFAULT_STEPS[preset] if steps is None else steps
    if steps < 1:
        raise InputError("--steps must be at least 1.")
    path = Path(out).expanduser().resolve()
    check_outputs([path / DESCRIPTION, *report.outputs(path), *path.glob("checkpoint-*.safetensors")])
    loaded = _training_rows(load_corpus(corpus, ReadOptions(label, pattern, label_map, classes)))
    description, clips = training.read_clips(with_audio(loaded, skip_bad), settings, seed)
    folder = ModelFolder(path, description)
    if (path / DESCRIPTION).exists() or any(path.glob("checkpoint-*.safetensors")):
        folder = ModelFolder.open(path)
        training.check_same(folder, description)
    with processes.joined(choose_device(device)) as where:
        if settings.batch % processes.count():
            raise InputError(f"The batch of {settings.batch} must divide evenly among the processes.")
        _train(folder, clips, steps, where)
    return WaveGan(path)


def preset_settings(preset: str) -> Settings:
    if preset not in PRESETS:
        raise InputError(f"--preset takes {' or '.join(PRESETS)}, not {quoted(preset)}.")
    return PRESETS[preset]


def _training_rows(corpus: Corpus) -> Corpus:
    splits = corpus.column("split")
    if not any(splits):
        return corpus
    rows = np.flatnonzero(splits == "train")
    if lacking := sorted(set(corpus.classes) - set(corpus.labels[rows])):
        raise InputError(
            f"{quoted(corpus.name)} has a split column, but no train clip of class {listed(lacking)}. "
            "Mark some as train, or name the other classes with --classes."
        )
    return corpus.take(rows)


def _train(folder: ModelFolder, clips: training.Classes, steps: int, device: torch.device) -> None:
    def left(done: list[int]) -> int:
        return sum(max(0, steps - each) for each in done)

    first, due, started = processes.rank() == 0, left(folder.steps()), time.monotonic()
    processes.wait()  # until all have read the folder
    if first and not (folder.path / DESCRIPTION).exists():
        folder.create()
    if first:
        notice(f"{counted(due, 'step')} of WaveGAN to go, on {counted(sum(map(len, clips)), 'clip')}.")
    with progress("Training WaveGAN", due) if first else nullcontext(lambda _: None) as advance:
        for done in training.train(folder, clips, steps, device, advance):
            if first and left(done):
                report.write_progress(folder, device)
                remaining = (time.monotonic() - started) * left(done) / (due - left(done))
                notice(f"Saved. {counted(left(done), 'step')} to go, in {duration(remaining)}.")
    if first:
        report.write_progress(folder, device)
