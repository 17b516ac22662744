"""`protovox.study_roger`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from protovox.corpus.load import Source
from protovox.corpus.options import ReadOptions
from protovox.encoders.hardware import choose_device
from protovox.encoders.load import trainable
from protovox.errors import InputError
from protovox.fewshot.features import read_labelled
from protovox.progress import notice
from protovox.storage.atomic import StrPath, atomic_folder, check_outputs
from protovox.storage.formats import json_bytes, plain
from protovox.studies.roger import report, scores
from protovox.studies.roger.models import Models
from protovox.studies.roger.plan import PRESETS, PUBLISHED, REPEATS, Preset, ablations
from protovox.studies.roger.split import Split
from protovox.terminal import Printable
from protovox.text import duration, listed, quoted

FORMAT_VERSION = 1
_ENCODERS = ("gru", "gru-paper", "ligru", "quaternion", "sincnet")


@dataclass(frozen=True, repr=False, eq=False)
class RogerStudy(Printable):
    """The study's tables. Print it, show it in a notebook, or read `report`."""

    findings: report.Findings
    page: Path

    @property
    def report(self) -> dict[str, Any]:
        """The content of `report.json`."""
        return {"format_version": FORMAT_VERSION, **plain(self.findings)}

    def __repr__(self) -> str:
        return report.summary(self.findings)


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
    device: str = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> RogerStudy:
    """Siamese against prototypical networks, as in Roger et al. (2022). The same call resumes the study.

    Args:
        corpus: TIMIT's folder, or any corpus; usually a manifest of segments with `start` and `end`.
        out: A folder for the report and the models.
        preset: "paper", or "cpu" for a much smaller GRU, trained with augmentation.
        ablate: Also test the paper's five lessons, by ignoring each in turn.
        encoder, episodes, augment: Instead of the preset's.
        label, pattern, label_map, classes, skip_bad: How to read the corpus.
    """
    chosen, where = _preset(preset, encoder, episodes, augment), choose_device(device)
    if seed < 0:
        raise InputError("--seed must be at least 0.")
    folder = Path(out).expanduser().resolve()
    check_outputs([folder / "report.html", folder / "report.json"], inputs=[corpus])
    loaded = read_labelled(
        corpus, ReadOptions(label, pattern, label_map, classes), skip_bad, only_train=False
    )
    if loaded.clips is None:
        raise InputError(f"{quoted(loaded.name)} has vectors but no audio. Give the audio to train on.")
    sides = Split.of(loaded, seed)
    models = Models(loaded, sides, chosen, folder / "models", seed, where)
    notes = [*loaded.notes, *sides.notes]
    notes += [
        f"The clips to train on have no {column} column that varies, so {column} was not balanced."
        for column in ("sex", "dialect")
        if column not in sides.balance
    ]
    lessons = {"pairs", "classes", *sides.balance, *["size"] * ("units" in models.options)}
    comparisons = ablations(lessons if ablate else ()).values()
    runs = list(
        dict.fromkeys([*PUBLISHED, *(run for pairs in comparisons for pair in pairs for run in pair)])
    )
    notice(f"Expected time: {duration(models.expected_seconds(runs))}. If stopped, the same command resumes.")
    outcomes = {}
    for number, run in enumerate(runs, start=1):
        notice(f"Model {number} of {len(runs)}: {run}.")
        outcomes[run] = models.outcome(run)
    settings = {
        "preset": preset,
        **vars(replace(chosen, options=models.options)),
        "balanced_by": ["class", *sides.balance],
        "held_out": sides.unit,
        "training_groups": len(set(sides.groups[sides.training])),
        "test_groups": len(set(sides.groups[sides.test])),
        "test_speakers": sorted(set(loaded.column("speaker")[sides.test]) - {""}),
        "test_clips": len(sides.test),
        "repeats": REPEATS if ablate else 1,
        "device": where.type,
        "seed": seed,
    }
    findings = report.Findings(
        loaded.name,
        sides.classes,
        settings,
        [scores.cell(run, outcomes[run], sides) for run in PUBLISHED],
        [scores.lesson(pairs, outcomes, sides) for pairs in comparisons],
        notes,
    )
    result = RogerStudy(findings, folder / "report.html")
    with atomic_folder(folder) as stage:
        (stage / "report.html").write_bytes(report.page(findings).encode())
        (stage / "report.json").write_bytes(json_bytes(result.report))
    return result


def _preset(name: str, encoder: str | None, episodes: int | None, augment: bool | None) -> Preset:
    if name not in PRESETS:
        raise InputError(f"There is no preset {quoted(name)}. Choose from {listed(PRESETS)}.")
    if episodes is not None and episodes < 1:
        raise InputError("--episodes must be at least 1.")
    preset = PRESETS[name]
    if encoder not in (None, *_ENCODERS):
        raise InputError(
            f"This study trains its encoder from nothing: choose from {listed(_ENCODERS)}. For "
            f"{quoted(encoder)}, use `protovox benchmark --method siamese,prototypical`."
        )
    if encoder is not None and encoder != preset.encoder:
        preset = replace(preset, encoder=encoder, learning_rate=trainable(encoder).learning_rate, options={})
    augment = preset.augment if augment is None else augment
    return replace(preset, episodes=episodes or preset.episodes, augment=augment)
