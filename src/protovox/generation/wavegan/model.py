"""`protovox.train_wavegan` and `protovox.WaveGan`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from protovox.audio.transforms.chain import parse
from protovox.corpus.corpus import Corpus, check_rows
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_corpus
from protovox.encoders.hardware import Device, choose_device
from protovox.errors import InputError
from protovox.generation.augment import with_audio
from protovox.generation.new_corpus import NewClip, NewCorpus, check_folder, make_corpus
from protovox.generation.wavegan import processes, report
from protovox.generation.wavegan.folder import ModelFolder
from protovox.generation.wavegan.training import Training, from_preset
from protovox.storage.atomic import StrPath
from protovox.terminal import Printable
from protovox.text import counted, listed, printable, quoted


class WaveGan(Printable):
    """A trained WaveGAN, read from the `folder` that `train_wavegan` wrote."""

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
        device: Device = "auto",
    ) -> NewCorpus:
        """Generate clips of about a second. Their `trained_on` column names the speakers that the model saw.

        Args:
            per_class: Clips of each class. The default is as many as the class had in training.
            out: A folder for the new corpus. Without it, the audio stays in memory.
            fill: Only as many as bring each training class up to `per_class`, or else to the largest class.
            low_pass_hz: Remove what lies above this, against the shimmer of generated audio.
            seed, device: The seed of the latents, and where to generate: "auto" or a torch device.
        """
        about, counts = self.folder.description, self._counts(per_class, fill)
        filters = [] if low_pass_hz is None else parse(f"low-pass={low_pass_hz}")
        if 0 in self.folder.steps():
            raise InputError(f"{printable(self.folder.path)} has untrained classes. Resume its training.")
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
        return super()._repr_html_() + (report.loss_plot(self.folder) if any(self.folder.steps()) else "")


def train_wavegan(
    corpus: Source,
    out: StrPath,
    *,
    preset: str = "cpu",
    steps: int | None = None,
    conditional: bool | None = None,
    seed: int = 0,
    device: Device = "auto",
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
        conditional: Train one generator for all classes (as in "cpu"), or one for each (as in "paper").
        seed, device: The seed of the weights and batches, and where to train: "auto" or a torch device.
        label, pattern: The column that holds the classes, and a pattern that reads columns from file names.
        label_map, classes: Labels to rename, and the classes to keep after renaming.
        skip_bad: Leave out clips that cannot be read, instead of stopping.
    """
    settings, steps = from_preset(preset, steps)
    settings = settings if conditional is None else replace(settings, conditional=conditional)
    loaded = _training_rows(load_corpus(corpus, ReadOptions(label, pattern, label_map, classes)))
    training = Training(with_audio(loaded, skip_bad), Path(out).expanduser().resolve(), settings, steps, seed)
    with processes.joined(choose_device(device)) as where:
        if settings.batch % processes.count():
            raise InputError(f"The batch of {settings.batch} must divide evenly among the processes.")
        training.run(where)
    return WaveGan(out)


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
