"""`protovox.study_baird`: the steps of the study, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from protovox.audio.transforms.chain import SPECAUGMENT, free_name
from protovox.corpus.corpus import Corpus
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_corpus, load_sets
from protovox.corpus.write import write_manifest
from protovox.encoders.hardware import Device, choose_device
from protovox.encoders.load import EncoderSource, is_trainable, trainable
from protovox.encoders.trainable.cnn import SmallSpectrogramCnn, SpectrogramCnn
from protovox.errors import InputError
from protovox.generation.augment import augment_corpus, with_audio
from protovox.generation.new_corpus import check_folder
from protovox.generation.wavegan.model import WaveGan
from protovox.generation.wavegan.training import Training, from_preset, read_clips
from protovox.splits.leakage import Ancestors
from protovox.storage.atomic import StrPath, check_outputs, together
from protovox.studies.baird import report
from protovox.studies.baird.experiments import MODELS, SOURCE, run_experiments, trainings
from protovox.studies.baird.folds import SPLITS, from_fold_1, rows_of, three_folds
from protovox.studies.baird.models import Pretrained, Trained
from protovox.studies.common import PAGE, REPORT, StudyResult, announce_time, save_study, step_seconds
from protovox.text import duration, listed, printable, quoted

AUGMENTATIONS, WAVEGAN = ("noise", SPECAUGMENT, "time-shift"), "wavegan"
_ENCODERS = {"paper": SpectrogramCnn.name, "cpu": SmallSpectrogramCnn.name}
_FOLDS = "study-folds.csv"


def study_baird(
    corpus: Source,
    out: StrPath,
    *,
    preset: str = "cpu",
    without: str | Sequence[str] = (),
    candidates: Source | None = None,
    encoder: EncoderSource | None = None,
    episodes: int | None = None,
    wavegan: StrPath | None = None,
    wavegan_steps: int | None = None,
    seed: int = 0,
    device: Device = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> StudyResult:
    """Run the three experiments of Baird et al. (2021). The same call resumes an interrupted study.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path` or `audio`.
        out: A folder for the report, the candidate sets and the models.
        preset: "paper", or "cpu" for a smaller CNN and WaveGAN.
        without: Any of noise, specaugment, time-shift and wavegan, to leave out.
        candidates: Further sets, as `evaluate` takes them. What came from Folds 2 and 3 is left out.
        encoder: A pretrained encoder, or your own function or module, to use instead of the preset's CNN.
        episodes, wavegan_steps: How long to train each CNN and each generator, instead of the preset's.
        wavegan: A model that `train_wavegan` made from this Fold-1, to use as it is.
        seed, device: The seed of the folds, sets and models, and where to train: "auto" or a torch device.
        label, pattern: The column that holds the classes, and a pattern that reads columns from file names.
        label_map, classes: Labels to rename, and the classes to keep after renaming.
        skip_bad: Leave out clips that cannot be read, instead of stopping.
    """
    wanted, where = _wanted(without), choose_device(device)
    if any(count is not None and count < 1 for count in (episodes, wavegan_steps)):
        raise InputError("--episodes and --wavegan-steps must be at least 1.")
    wavegan_settings, wavegan_steps = from_preset(preset, wavegan_steps)
    folder, encoder = Path(out).expanduser().resolve(), encoder or _ENCODERS[preset]
    options = ReadOptions(label, pattern, label_map, classes)
    if candidates is None or (isinstance(candidates, list | tuple | dict) and not candidates):
        real, outside = load_corpus(corpus, options), list[Corpus]()
    else:
        real, outside = load_sets(corpus, candidates, options)
    check_outputs([folder / name for name in (PAGE, REPORT, _FOLDS)], inputs=[corpus])
    audio = [clip.audio for each in (real, *outside) for clip in each.clips or ()]
    for name in wanted:
        check_folder(folder / "sets" / name, audio)

    # The folds, and the user's own sets without what came from Folds 2 and 3.
    real, notes = three_folds(with_audio(real, skip_bad), seed, device)
    source, held_out = replace(rows_of(real, SPLITS[0]), name=SOURCE), rows_of(real, *SPLITS[1:])
    others, ancestors = dict[str, Corpus](), Ancestors(held_out)
    for each in outside:
        kept, more = from_fold_1(with_audio(each, skip_bad), ancestors)
        others[free_name(each.name, {SOURCE, *wanted, *others})] = kept
        notes += more

    # The WaveGAN is checked now, so that a wrong one is refused before anything is written.
    generator, training = None, None
    if WAVEGAN in wanted and wavegan is not None:
        generator = _trained_wavegan(wavegan, source)
    elif WAVEGAN in wanted:
        training = Training(source, folder / WAVEGAN, wavegan_settings, wavegan_steps, seed)

    # The classifier, and the augmented sets.
    learner = (
        Trained(trainable(encoder), folder / "models", episodes, seed, device)
        if is_trainable(encoder)
        else Pretrained(encoder, device)
    )
    settings = {"corpus": real.name, "preset": preset, "seed": seed, **learner.settings, SPECAUGMENT: "audio"}
    sets = {SOURCE: source}
    for name in (name for name in wanted if name != WAVEGAN):
        sets[name] = augment_corpus(source, name, out=folder / "sets" / name, seed=seed)
    if isinstance(learner, Trained):
        settings["episode"], more = learner.episode_sizes({MODELS[0]: source, MODELS[1]: held_out})
        notes += more
        if SPECAUGMENT in sets and learner.mask_images(sets[SPECAUGMENT], source):
            settings[SPECAUGMENT] = "images"
    else:
        notes += learner.notes(real)

    # The generated set. The expected time is announced before the first slow step.
    wavegan_s = 0.0
    if training is not None:
        if training.steps_left:
            wavegan_s = training.steps_left * step_seconds(training.trainer(0, where).step)
            remark = f" WaveGAN's part is {duration(wavegan_s)}; --without wavegan skips it."
            announce_time(wavegan_s + learner.expected_seconds(trainings(sets | others, held_out), 1), remark)
        training.run(where)
        generator = WaveGan(folder / WAVEGAN)
    if generator is not None:
        sets[WAVEGAN] = generator.generate(out=folder / "sets" / WAVEGAN, seed=seed, device=device)
        about = generator.folder.description
        settings[WAVEGAN] = {"steps": min(generator.folder.steps()), **asdict(about.settings)}
    if not wavegan_s:
        announce_time(learner.expected_seconds(trainings(sets | others, held_out), 0))

    study = run_experiments(learner, sets | others, held_out, settings, [*real.notes, *notes])
    page = report.as_page(study, folder)
    with together(folder):
        write_manifest(real, folder / _FOLDS)
        return save_study(folder, report.as_json(study), page, report.as_text(study))


def _trained_wavegan(folder: StrPath, fold_1: Corpus) -> WaveGan:
    """The user's own WaveGAN, which must have seen Fold-1 and nothing else."""
    model = WaveGan(folder)
    stored = model.folder.description
    wanted, _ = read_clips(fold_1, stored.settings, stored.seed)
    if (stored.audio_digest, stored.classes) != (wanted.audio_digest, wanted.classes):
        raise InputError(
            f"{printable(folder)} was not trained on this Fold-1. Train it on the manifest that "
            "`protovox split` writes with the same --seed, or give its clips as a --candidate."
        )
    return model


def _wanted(without: str | Sequence[str]) -> list[str]:
    known = (*AUGMENTATIONS, WAVEGAN)
    texts = ",".join([without] if isinstance(without, str) else without).lower().split(",")
    names = {text.strip() for text in texts} - {""}
    if unknown := sorted(names.difference(known)):
        raise InputError(f"--without takes any of {listed(known)}, not {quoted(unknown[0])}.")
    return [name for name in known if name not in names]
