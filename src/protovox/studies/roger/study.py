"""`protovox.study_roger`: the steps of the study, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source
from protovox.encoders.hardware import Device, choose_device
from protovox.encoders.load import trainable
from protovox.errors import InputError
from protovox.fewshot.features import read_labelled
from protovox.progress import notice
from protovox.storage.atomic import StrPath, check_outputs
from protovox.studies.common import PAGE, REPORT, StudyResult, announce_time, save_study
from protovox.studies.roger import report
from protovox.studies.roger.models import Models
from protovox.studies.roger.plan import PRESETS, PUBLISHED, REPEATS, Preset, ablations
from protovox.studies.roger.split import Split
from protovox.text import listed, quoted

_ENCODERS = ("gru", "gru-paper", "ligru", "quaternion", "sincnet")


def study_roger(
    corpus: Source,
    out: StrPath,
    *,
    preset: str = "cpu",
    ablate: bool = False,
    encoder: str | None = None,
    episodes: int | None = None,
    augment: bool | None = None,
    seed: int = 0,
    device: Device = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> StudyResult:
    """Compare siamese and prototypical networks, as Roger et al. (2022) did. The same call resumes.

    Args:
        corpus: TIMIT's folder, or any corpus; usually a manifest of segments with `start` and `end`.
        out: A folder for the report and the models.
        preset: "paper", or "cpu" for a much smaller GRU, trained with augmentation.
        ablate: Also test the paper's five lessons, by ignoring each in turn.
        encoder: Train gru, gru-paper, ligru, quaternion or sincnet, instead of the preset's encoder.
        episodes, augment: How long to train, and whether to vary speed and boundaries, if not as the preset.
        seed, device: The seed of the examples and models, and where to train: "auto" or a torch device.
        label, pattern: The column that holds the classes, and a pattern that reads columns from file names.
        label_map, classes: Labels to rename, and the classes to keep after renaming.
        skip_bad: Leave out clips that cannot be read, instead of stopping.
    """
    chosen, where = _preset(preset, encoder, episodes, augment), choose_device(device)
    if seed < 0:
        raise InputError("--seed must be at least 0.")
    folder = Path(out).expanduser().resolve()
    check_outputs([folder / PAGE, folder / REPORT], inputs=[corpus])
    options = ReadOptions(label, pattern, label_map, classes)
    loaded = read_labelled(corpus, options, skip_bad, only_train=False)
    if loaded.clips is None:
        raise InputError(f"{quoted(loaded.name)} has embeddings but no audio. Give the audio to train on.")

    split = Split.of(loaded, seed)
    models = Models(loaded, split, chosen, folder / "models", seed, where)
    notes = [*loaded.notes, *split.notes]
    notes += [
        f"The clips to train on have no {column} column that varies, so {column} was not balanced."
        for column in ("sex", "dialect")
        if column not in split.balance
    ]
    lessons = {"pairs", "classes", *split.balance, *["size"] * ("units" in models.options)}
    comparisons = ablations(lessons if ablate else ()).values()
    runs = [*dict.fromkeys([*PUBLISHED, *(run for pairs in comparisons for pair in pairs for run in pair)])]
    announce_time(models.expected_seconds(runs))
    outcomes = {}
    for number, run in enumerate(runs, start=1):
        notice(f"Model {number} of {len(runs)}: {run}.")
        outcomes[run] = models.outcome(run)

    settings = {
        "preset": preset,
        **vars(replace(chosen, options=models.options)),
        "balanced_by": ["class", *split.balance],
        "held_out": split.unit,
        "training_groups": len(set(split.groups[split.training])),
        "test_groups": len(set(split.groups[split.test])),
        "test_speakers": sorted(set(loaded.column("speaker")[split.test]) - {""}),
        "test_clips": len(split.test),
        "repeats": REPEATS if ablate else 1,
        "device": where.type,
        "seed": seed,
    }
    findings = report.Findings(
        loaded.name,
        split.classes,
        settings,
        [report.cell(run, outcomes[run], split) for run in PUBLISHED],
        [report.lesson(pairs, outcomes, split) for pairs in comparisons],
        notes,
    )
    return save_study(folder, findings, report.page(findings), report.summary(findings))


def _preset(name: str, encoder: str | None, episodes: int | None, augment: bool | None) -> Preset:
    if name not in PRESETS:
        raise InputError(f"There is no preset {quoted(name)}. Choose from {listed(PRESETS)}.")
    if episodes is not None and episodes < 1:
        raise InputError("--episodes must be at least 1.")
    preset = PRESETS[name]
    if encoder not in (None, *_ENCODERS):
        raise InputError(
            f"This study trains its encoder from scratch: choose from {listed(_ENCODERS)}. For "
            f"{quoted(encoder)}, use `protovox benchmark --method siamese,prototypical`."
        )
    if encoder is not None and encoder != preset.encoder:
        preset = replace(preset, encoder=encoder, learning_rate=trainable(encoder).learning_rate, options={})
    augment = preset.augment if augment is None else augment
    return replace(preset, episodes=episodes or preset.episodes, augment=augment)
