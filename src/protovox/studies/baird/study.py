"""`protovox.study_baird`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from protovox.audio.transforms.chain import SPECAUGMENT, free_name
from protovox.corpus.corpus import Corpus
from protovox.corpus.load import Source, load_corpus, load_sets
from protovox.corpus.options import ReadOptions
from protovox.corpus.write import write_manifest
from protovox.encoders.load import TRAINABLE, trainable
from protovox.encoders.trainable.cnn import SmallSpectrogramCnn, SpectrogramCnn
from protovox.errors import InputError
from protovox.generation.augment import augment_corpus, with_audio
from protovox.generation.new_corpus import check_folder
from protovox.generation.wavegan.model import preset_settings
from protovox.progress import notice
from protovox.splits.leakage import Ancestors
from protovox.storage.atomic import StrPath, atomic_folder, check_outputs
from protovox.storage.formats import json_bytes
from protovox.studies.baird import report
from protovox.studies.baird.experiments import run_experiments, trainings
from protovox.studies.baird.folds import SPLITS, from_fold_1, rows_of, three_folds
from protovox.studies.baird.generator import GeneratorStage
from protovox.studies.baird.measures import MODELS, SOURCE, Study
from protovox.studies.baird.models import Pretrained, Trained
from protovox.terminal import Printable
from protovox.text import duration, listed, quoted

AUGMENTATIONS, WAVEGAN = ("noise", SPECAUGMENT, "time-shift"), "wavegan"
_ENCODERS = {"paper": SpectrogramCnn.name, "cpu": SmallSpectrogramCnn.name}


class BairdStudy(Printable):
    """The study's tables. Print it, show it in a notebook, or read `report`."""

    def __init__(self, study: Study, page: Path) -> None:
        self.study, self.page = study, page

    @cached_property
    def report(self) -> dict[str, Any]:
        """The content of `report.json`."""
        return report.as_json(self.study)

    def __repr__(self) -> str:
        return report.as_text(self.study)


def study_baird(
    corpus: Source,
    out: StrPath,
    *,
    preset: str = "cpu",
    without: str | Sequence[str] = (),
    candidates: Source | None = None,
    encoder: str | None = None,
    episodes: int | None = None,
    wavegan: StrPath | None = None,
    wavegan_steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> BairdStudy:
    """Run the three experiments of Baird et al. (2021). The same call resumes an interrupted study.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path` or `audio`.
        out: A folder for the report, the candidate sets and the models.
        preset: "paper", or "cpu" for a smaller CNN and WaveGAN.
        without: Any of noise, specaugment, time-shift and wavegan, to leave out.
        candidates: Further sets, as `evaluate` takes them. What came from Folds 2 and 3 is left out.
        encoder: A pretrained encoder to use instead of the preset's CNN.
        episodes, wavegan_steps: How long to train each CNN and each generator, instead of the preset's.
        wavegan: A model that `train_wavegan` made from this Fold-1, to use as it is.
        label, pattern, label_map, classes, skip_bad: How to read the corpus.
    """
    preset_settings(preset)
    wanted, folder = _wanted(without), Path(out).expanduser().resolve()
    encoder = str(encoder or _ENCODERS[preset])
    if any(count is not None and count < 1 for count in (episodes, wavegan_steps)):
        raise InputError("--episodes and --wavegan-steps must be at least 1.")
    options = ReadOptions(label, pattern, label_map, classes)
    real, outside = (
        load_sets(corpus, candidates, options) if _any(candidates) else (load_corpus(corpus, options), [])
    )
    check_outputs(
        [folder / name for name in ("report.html", "report.json", "study-folds.csv")], inputs=[corpus]
    )
    audio = [clip.audio for each in (real, *outside) for clip in each.clips or ()]
    for name in wanted:
        check_folder(folder / "sets" / name, audio)

    real, notes = three_folds(with_audio(real, skip_bad), seed, device)
    source, held_out = replace(rows_of(real, SPLITS[0]), name=SOURCE), rows_of(real, *SPLITS[1:])
    others, ancestors = dict[str, Corpus](), Ancestors(held_out)
    for each in outside:
        kept, more = from_fold_1(with_audio(each, skip_bad), ancestors)
        others[free_name(each.name, {SOURCE, *wanted, *others})] = kept
        notes += more
    generator = None
    if WAVEGAN in wanted:
        generator = GeneratorStage(source, folder / WAVEGAN, wavegan, preset, wavegan_steps, seed, device)
    learner = (
        Trained(trainable(encoder), folder / "models", episodes, seed, device)
        if encoder in TRAINABLE
        else Pretrained(encoder, device)
    )
    settings = {"corpus": real.name, "preset": preset, "seed": seed, **learner.settings, SPECAUGMENT: "audio"}
    sets = {SOURCE: source} | {
        name: augment_corpus(source, name, out=folder / "sets" / name, seed=seed)
        for name in wanted
        if name != WAVEGAN
    }
    if isinstance(learner, Trained):
        notes += _shapes(learner, [source, held_out], settings)
        if SPECAUGMENT in sets and learner.mask_images(sets[SPECAUGMENT], source):
            settings[SPECAUGMENT] = "images"

    def generate(stage: GeneratorStage) -> None:
        model = stage.model()
        sets[WAVEGAN] = model.generate(out=folder / "sets" / WAVEGAN, seed=seed, device=device)
        settings[WAVEGAN] = {"steps": min(model.folder.steps()), **asdict(model.folder.description.settings)}

    generating = 0.0 if generator is None else generator.expected_seconds()
    if generator is not None and not generating:
        generate(generator)
    learning = learner.expected_seconds(trainings(sets | others, held_out), more=int(generating > 0))
    part = f" WaveGAN's part is {duration(generating)}; --without wavegan skips it." if generating else ""
    notice(f"Expected time: {duration(generating + learning)}.{part} If stopped, the same command resumes.")
    if generator is not None and generating:
        generate(generator)

    study = run_experiments(learner, sets | others, held_out, settings, [*real.notes, *notes])
    result = BairdStudy(study, folder / "report.html")
    page = report.as_page(study, folder)
    write_manifest(real, folder / "study-folds.csv")
    with atomic_folder(folder) as stage:
        (stage / "report.html").write_bytes(page.encode())
        (stage / "report.json").write_bytes(json_bytes(result.report))
    return result


def _any(candidates: Source) -> bool:
    return candidates is not None and not (isinstance(candidates, list | tuple | dict) and not candidates)


def _wanted(without: str | Sequence[str]) -> list[str]:
    known = (*AUGMENTATIONS, WAVEGAN)
    texts = ",".join([without] if isinstance(without, str) else without).lower().split(",")
    names = {text.strip() for text in texts} - {""}
    if unknown := sorted(names.difference(known)):
        raise InputError(f"--without takes any of {listed(known)}, not {quoted(unknown[0])}.")
    return [name for name in known if name not in names]


def _shapes(learner: Trained, folds: Sequence[Corpus], settings: dict[str, Any]) -> list[str]:
    """Record the size of each model's episodes; returns a note on each that is smaller than intended."""
    notes, settings["episode"] = [], {}
    for name, fold in zip(MODELS, folds, strict=True):
        shape, full = learner.shape_for(fold), learner.shape
        settings["episode"][name] = {"shots": shape.shots, "queries": shape.queries}
        if shape != full:
            smallest = min(fold.classes, key=list(fold.labels).count)
            notes.append(
                f"Class {quoted(smallest)} is too small in {name} for {full.shots} + {full.queries} clips, "
                f"so that model was trained on smaller episodes, of {shape.shots} + {shape.queries} a class."
            )
    if (learner.shape.shots, learner.shape.queries) < (SpectrogramCnn.shots, SpectrogramCnn.queries):
        notes.append(
            f"{settings['encoder']} trains on episodes of up to {full.shots} + {full.queries} clips a class, "
            f"which are smaller than the paper's {SpectrogramCnn.shots} + {SpectrogramCnn.queries}."
        )
    return notes
