"""`protovox.benchmark`."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import protovox
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import has_one_label_a_speaker
from protovox.corpus.load import Source
from protovox.corpus.options import ReadOptions
from protovox.corpus.parts import Parts, parts_by
from protovox.errors import InputError
from protovox.fewshot.encoder_options import EncoderOptions, columns_named
from protovox.fewshot.features import counts_speakers, extract_features, read_labelled, task_of
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.progress import notice
from protovox.recognition.benchmark_folds import Protocol
from protovox.recognition.benchmark_report import Standings, page, summary
from protovox.recognition.benchmark_run import BenchmarkRun
from protovox.splits.units import group as find_groups
from protovox.stats.scores import Codes, encode, mean_by
from protovox.storage.atomic import StrPath, atomic_folder, check_outputs
from protovox.storage.formats import json_bytes, plain
from protovox.terminal import Printable
from protovox.text import printable, quoted

FORMAT_VERSION = 1
_METHODS = ("prototypical", "prototypical:trained", "siamese", "matching", "meta-lstm", "gnn")
_MOST_WAYS_FOR_GRAPH = 12  # by default; beyond, it alone would take most of the time


@dataclass(frozen=True, repr=False, eq=False)
class Benchmark(Printable):
    """A score for each encoder, method and number of shots. Print it, show it in a notebook, or `save` it."""

    standings: Standings

    @property
    def table(self) -> pd.DataFrame:
        """One row for each score: `recall` with its `low` and `high`, and the times."""
        return pd.DataFrame(
            {"encoder": each.encoder, "method": each.method, "shots": each.shots}
            | {"recall": each.recall.value, "low": each.recall.low, "high": each.recall.high}
            | {"episode_ms": each.episode_ms, "training_s": each.training_s, "trained_on": each.trained_on}
            for each in self.standings.scores
        )

    @property
    def report(self) -> dict[str, Any]:
        """The content of `report.json`."""
        return {"format_version": FORMAT_VERSION, **plain(self.standings)}

    def save(self, out: StrPath) -> Path:
        """Write `report.html` and `report.json` into `out`; returns the page's path."""
        with atomic_folder(out) as stage:
            (stage / "report.html").write_bytes(page(self.standings).encode())
            (stage / "report.json").write_bytes(json_bytes(self.report))
        return Path(out).expanduser() / "report.html"

    def __repr__(self) -> str:
        return summary(self.standings)


def benchmark(
    corpus: Source,
    *,
    out: StrPath | None = None,
    method: str | Sequence[str] | None = None,
    encoder: str | Sequence[str] | None = None,
    shots: int | Sequence[int] | None = None,
    ways: int | None = None,
    queries: int = 5,
    episodes: int = 200,
    folds: int = 5,
    new_classes: bool = False,
    balance: Sequence[str] = (),
    group: str | None = None,
    by: Sequence[str] = (),
    unlabelled: int = 0,
    task: str = "auto",
    layers: Sequence[int] | None = None,
    augment: bool = True,
    steps: int | None = None,
    fine_tune: bool = False,
    top_layers: int | None = None,
    also_predict: str | Sequence[str] = (),
    adversarial: str | Sequence[str] = (),
    augment_with: str | Sequence[str] = (),
    device: str = "auto",
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Benchmark:
    """Compare methods and encoders on identical episodes, whose queries come from held-out speakers.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        out: A folder for the report. Without it, nothing is written.
        method, encoder: One or several of each, as for `fit`. The default is all five methods.
        shots: Labelled clips of each class. The default is those of 1, 5 and 20 that the corpus can supply.
        ways: Classes in an episode. The default is all, or with `new_classes` up to 5.
        queries: Of each class in an episode.
        episodes: For each number of shots, shared among the `folds` of speakers.
        new_classes: Test on classes that were never trained on, as well as on new speakers.
        balance: Columns, such as sex, that episodes are balanced by.
        group, by: As for `fit`.
        unlabelled: Further clips of each class, without labels, for the graph network.
        task, layers, augment, steps: As for `fit`. Layers and shrinkage are the defaults, and never tuned.
        fine_tune, top_layers, also_predict, adversarial, augment_with: As for `fit`, on every encoder.
        label, pattern, label_map, classes, skip_bad: How to read the corpus.
    """
    kinds = list(dict.fromkeys(map(MethodSpec.parse, _several(method) or _METHODS)))
    protocol = Protocol(_several(shots) or None, ways, queries, episodes, folds, new_classes, unlabelled)
    training_options = TrainingOptions(seed, steps, unlabelled)
    encoder_options = EncoderOptions.of(fine_tune, top_layers, also_predict, adversarial, augment_with)
    if out is not None:
        check_outputs([Path(out) / "report.html", Path(out) / "report.json"], inputs=[corpus])
    loaded = read_labelled(
        corpus, ReadOptions(label, pattern, label_map, classes), skip_bad, only_train=False
    )
    purpose, columns, notes = (
        task_of(loaded, task),
        columns_named(loaded, balance, "--balance"),
        list(loaded.notes),
    )
    ways = protocol.ways_of(len(loaded.classes))
    if not _several(method) and ways > _MOST_WAYS_FOR_GRAPH:
        kinds.remove(MethodSpec.parse("gnn"))
        notes.append(f"The graph network is slow on {ways} ways, so it runs only if named with --method.")
    for kind in kinds:
        kind.check(ways)
    named = all(loaded.column("speaker")) or purpose == "speaker"
    encoders: list[str | None] = [*dict.fromkeys(map(str, _several(encoder)))] or [None]
    # Voices are grouped by the default encoder, so that the episodes do not depend on the entrants.
    voices = None if named else extract_features(loaded, purpose, None, device, augment=False).embedding
    groups = find_groups(loaded, purpose, voices, seed, group)
    if groups.codes.max() == 0:
        raise InputError(f"The clips of {quoted(loaded.name)} are copies of one recording. Add others.")
    parts, cohort = parts_by(loaded, by), counts_speakers(loaded, task)
    cases = encode(loaded.column("speaker")) if cohort else np.arange(len(loaded))
    first = np.unique(cases, return_index=True)[1]
    if cohort:
        parts = _of_speakers(loaded, cases, parts)
        notes.append(
            "The labels belong to the speakers, so each shot and query is one speaker's mean vector."
        )
    strata = [column[first] for column in columns]
    trials = protocol.trials(loaded.labels[first], groups.codes[first], strata, np.random.default_rng(seed))
    scores, encoding_s = [], {}
    for each in encoders:
        start = time.perf_counter()
        features = extract_features(
            loaded, purpose, each, device, layers, augment and not cohort, columns, encoder_options
        )
        name = each or features.recipe.encoder or "your vectors"
        encoding_s[name] = time.perf_counter() - start
        examples = replace(features.examples, groups=groups.codes).of_blocks(features.default_blocks)
        if cohort:
            if features.encoder_trainer is not None:
                raise InputError(
                    "So few people cannot train an encoder. Use a frozen one, or --task content."
                )
            means = torch.from_numpy(mean_by(cases, examples.blocks.numpy())).float()
            examples = replace(examples.take(first), blocks=means)
        units = examples.labels if purpose == "speaker" else examples.groups
        benchmark_run = BenchmarkRun(
            name,
            examples,
            trials,
            units,
            training_options,
            features.recipe.encoder is None,
            features.encoder_trainer,
            parts,
        )
        for kind in kinds:
            notice(f"Running {kind} on {printable(name)}.")
            scores += benchmark_run.run(kind)
    settings = {
        "version": protovox.__version__,
        **vars(replace(protocol, ways=ways, shots=list(trials[0].episodes), folds=len(trials))),
        "episodes": sum(len(next(iter(trial.episodes.values()))) for trial in trials),
        "held_out": groups.unit,
        "task": "cohort" if cohort else purpose,
        "balance": _several(balance),
        "layers": layers,
        "augment": augment,
        "steps": steps,
        **vars(encoder_options),
        "seed": seed,
    }
    result = Benchmark(
        Standings(
            loaded.name, len(loaded), loaded.classes, settings, encoding_s, scores, [*notes, *groups.notes]
        )
    )
    if out is not None:
        result.save(out)
    return result


def _of_speakers(corpus: Corpus, who: Codes, parts: Parts) -> Parts:
    """The parts as numbers of speakers."""
    if not has_one_label_a_speaker(corpus):
        raise InputError(f"--task cohort needs one label for each named speaker of {quoted(corpus.name)}.")
    if mixed := [part for part, rows in parts.items() if np.isin(who, who[rows]).sum() > len(rows)]:
        raise InputError(
            f"Only some clips of a speaker have {quoted(mixed[0])}. Use `fit --by` for that column."
        )
    return {part: np.unique(who[rows]) for part, rows in parts.items()}


def _several(values: Any) -> list[Any]:
    return (
        []
        if values is None
        else list(values)
        if np.iterable(values) and not isinstance(values, str)
        else [values]
    )
