"""`protovox.benchmark`."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

import protovox
from protovox.corpus.corpus import Corpus
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.labels import has_one_label_a_speaker
from protovox.corpus.load import Source
from protovox.corpus.parts import Parts, parts_by
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource, lasting_name
from protovox.errors import InputError
from protovox.fewshot.encoder_options import EncoderOptions, columns_named
from protovox.fewshot.examples import Examples
from protovox.fewshot.features import OWN_EMBEDDINGS, Features, extract_features, read_labelled, resolve_task
from protovox.fewshot.methods.registry import MethodSpec, registered
from protovox.fewshot.network import TrainingOptions
from protovox.recognition.benchmark_report import Benchmark
from protovox.recognition.benchmark_run import BenchmarkRun, Protocol
from protovox.splits.units import Groups, find_groups
from protovox.stats.scores import Codes, encode, mean_by
from protovox.storage.atomic import StrPath, check_outputs
from protovox.text import quoted

_COUNTS_SPEAKERS = "The labels belong to the speakers, so each shot and query is a speaker's mean embedding."


def benchmark(
    corpus: Source,
    *,
    out: StrPath | None = None,
    method: str | Sequence[str] | None = None,
    encoder: EncoderSource | Sequence[EncoderSource] | None = None,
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
    device: Device = "auto",
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Benchmark:
    """Compare methods and encoders on identical episodes, whose queries come from held-out speakers.

    Without a speaker for every clip, the scores are not speaker-independent, and the result says so.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        out: A folder for the report. Without it, nothing is written.
        method, encoder: One or a list of each, as for `fit`. The default is every method.
        shots: Labelled clips of each class. The default is those of 1, 5 and 20 that the corpus can supply.
        ways: Classes in an episode. The default is all, or with `new_classes` up to 5.
        queries: Clips of each class that an episode asks about.
        episodes, folds: The episodes for each number of shots, and the folds of speakers that share them.
        new_classes: Test on classes that were never trained on.
        balance: Columns, such as sex, that episodes are balanced by.
        unlabelled: Further clips of each class, without labels, for the graph network.
        group, by, task, layers, augment, steps: As for `fit`, but layers and shrinkage are never tuned.
        fine_tune, top_layers, also_predict, adversarial, augment_with: As for `fit`, on every encoder.
        device, seed, label, pattern, label_map, classes, skip_bad: As for `fit`.
    """
    named = list(dict.fromkeys(map(MethodSpec.parse, _several(method))))
    protocol = Protocol(_several(shots) or None, ways, queries, episodes, folds, new_classes, unlabelled)
    options = TrainingOptions(seed, steps, unlabelled)
    encoder_options = EncoderOptions.of(fine_tune, top_layers, also_predict, adversarial, augment_with)
    if out is not None:
        check_outputs([Path(out) / "report.html", Path(out) / "report.json"], inputs=[corpus])
    clips = read_labelled(corpus, ReadOptions(label, pattern, label_map, classes), skip_bad, only_train=False)
    if clips.embedding is not None and not _several(encoder):  # read once, and not for each use
        clips = replace(clips, embedding=clips.embedding.loaded())
    task, columns = resolve_task(clips, task), columns_named(clips, balance, "--balance")
    specs, notes = _methods(named, protocol.ways_of(len(clips.classes)))
    groups = _groups(clips, task, group, device, seed)
    cases, parts = _cases(clips, task, parts_by(clips, by))
    first, random = np.unique(cases, return_index=True)[1], np.random.default_rng(seed)
    drawn = protocol.draw(clips.labels[first], groups.codes[first], [each[first] for each in columns], random)
    scores, encoding_s, alter = [], {}, augment and task != "cohort"
    for name, source in _encoders(encoder).items():
        start = time.perf_counter()
        features = extract_features(clips, task, source, device, layers, alter, columns, encoder_options)
        name = name or str(features.recipe.encoder or OWN_EMBEDDINGS)
        encoding_s[name] = time.perf_counter() - start
        groups = groups.under(features.settings, clips, task)
        examples = _examples(features, groups, cases if task == "cohort" else None)
        units = examples.labels if task == "speaker" else examples.groups
        standardise, trainer = features.recipe.encoder is None, features.encoder_trainer
        run = BenchmarkRun(name, examples, drawn, units, options, standardise, trainer, parts)
        scores += [score for spec in specs for score in run.score(spec)]
    settings = {"version": protovox.__version__, **protocol.settings(drawn), "held_out": groups.unit}
    settings |= {"task": task, "balance": _several(balance), "layers": layers, "augment": augment}
    settings |= {"steps": steps, **vars(encoder_options), "seed": seed}
    notes = [*clips.notes, *notes, *[_COUNTS_SPEAKERS] * (task == "cohort"), *groups.notes]
    result = Benchmark(clips.name, len(clips), clips.classes, settings, encoding_s, scores, notes)
    if out is not None:
        result.save(out)
    return result


def _methods(named: list[MethodSpec], ways: int) -> tuple[list[MethodSpec], list[str]]:
    """Return the methods that are named or else the usual ones, and a note on each that is left out."""
    specs, notes = [*named], []
    for spec in () if named else registered().values():
        if ways > (spec.most_benchmarked_ways or ways):
            notes.append(f"{spec} is slow on {ways} ways, so it runs only if named with --method.")
        else:
            specs += [spec, *(replace(spec, variant=variant) for variant in spec.also_benchmarked)]
    for spec in specs:
        spec.check(ways)
    return specs, notes


def _encoders(encoder: Any) -> dict[str, EncoderSource | None]:
    """Return each encoder by its name. Different objects of one name are numbered."""
    found: dict[str, EncoderSource | None] = {}
    for source in _several(encoder):
        name = str(lasting_name(source) if callable(source) else source)
        found[f"{name} {len(found) + 1}" if callable(source) and name in found else name] = source
    return found or {"": None}


def _groups(clips: Corpus, task: str, group: str | None, device: Device, seed: int) -> Groups:
    """Voices are estimated with the default encoder, so that the episodes are the same for every encoder."""
    is_known = all(clips.column("speaker")) or task == "speaker"
    embeddings = None if is_known else extract_features(clips, task, None, device, augment=False).embeddings
    groups = find_groups(clips, task, embeddings, seed, group)
    if groups.codes.max() == 0:
        raise InputError(f"The clips of {quoted(clips.name)} are copies of one recording. Add others.")
    return groups


def _cases(clips: Corpus, task: str, parts: Parts) -> tuple[Codes, Parts]:
    """Return the case that each clip counts as, which in a cohort is its speaker, and each part's cases."""
    if task != "cohort":
        return np.arange(len(clips)), parts
    if not has_one_label_a_speaker(clips):
        raise InputError(f"--task cohort needs one label for each named speaker of {quoted(clips.name)}.")
    who = encode(clips.column("speaker"))
    for part, rows in parts.items():
        if np.isin(who, who[rows]).sum() > len(rows):
            raise InputError(f"Only some clips of a speaker have {quoted(part)}. Use `fit --by` for that.")
    return who, {part: np.unique(who[rows]) for part, rows in parts.items()}


def _examples(features: Features, groups: Groups, speakers: Codes | None) -> Examples:
    """Return the default layers of each clip or, given the `speakers`, of each speaker's mean."""
    examples = replace(features.examples, groups=groups.codes).of_blocks(features.default_blocks)
    if speakers is None:
        return examples
    if features.encoder_trainer is not None:
        raise InputError("So few people cannot train an encoder. Use a frozen one, or --task content.")
    means = torch.from_numpy(mean_by(speakers, examples.blocks.numpy())).float()
    return examples.take(np.unique(speakers, return_index=True)[1]).with_blocks(means)


def _several(values: Any) -> list[Any]:
    if np.iterable(values) and not (isinstance(values, str) or callable(values)):
        return list(values)
    return [] if values is None else [values]
