"""Confounds: how well the recording conditions, or another column, predict the label without the speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.audio.clip import Waveform
from protovox.audio.endpoints import speech_span
from protovox.audio.spectra import power_spectrogram
from protovox.clinical.class_confounds import ClassConfound
from protovox.clinical.targets import Scale, deal_folds, p_value, with_shuffles
from protovox.corpus.corpus import Corpus
from protovox.stats.scores import Codes, Floats, encode, mean_by
from protovox.terminal import number, paragraph, table
from protovox.text import counted

_NOT_METADATA = {"path", "label", "speaker", "start", "end", "sentence", "source", "named_after", "fold"}
_MOST_VALUES = 20  # a text column with more distinct values holds names, and is not tried
_MOST_CLASSES, _MOST_CLIPS = 50, 1500  # for speed: more classes are not checked, and more clips are sampled
_STRONG_AUC, _STRONG_CORRELATION = 0.8, 0.6  # a weaker confound is never named
_RIVAL_WITHIN = 0.1  # nor is one that scores further than this below the model
_MOST_SHOWN = 12
_BY_CLASS = (
    "A model may then recognise the channel instead of the speech, and its scores would count that as skill. "
    "Record every class in the same way, or some clips of every class in each way."
)


@dataclass(frozen=True)
class Confound:
    """How well one property of the recordings, or one column, predicts the label on its own."""

    name: str
    score: float  # cross-validated AUC, or for graded labels rank correlation; never below chance
    p_value: float  # corrected for the number of confounds tried
    named: bool  # strong, significant, and a rival to the model if there is one


def find_confounds(
    corpus: Corpus,
    scale: Scale,
    groups: Codes,
    by_speaker: bool,
    rng: np.random.Generator,
    model: float | None = None,
) -> list[Confound]:
    """Rank possible confounds, holding out whole `groups`. `model` is the score that they may rival."""
    if len(scale.classes) > _MOST_CLASSES:
        return []
    if not by_speaker and len(corpus) > _MOST_CLIPS:
        rows = np.sort(rng.permutation(len(corpus))[:_MOST_CLIPS])
        corpus, groups = corpus.take(rows), groups[rows]
    features, targets = _recording(corpus) | _metadata(corpus), scale.values(corpus.labels)
    if by_speaker:
        _, first, who = np.unique(corpus.column("speaker"), return_index=True, return_inverse=True)
        features = {name: mean_by(who, values) for name, values in features.items()}
        targets, groups = mean_by(who, targets), groups[first]
    folds = deal_folds(groups, rng)
    if not features or folds.max() == 0:
        return []
    folds = folds if by_speaker else folds % 5
    versions = with_shuffles(targets, None, 499 if targets.size <= 400 else 19, rng)
    agreements = [scale.agreement(_held_out(each, versions, folds), versions) for each in features.values()]
    scores = np.stack(agreements).clip(0 if scale.is_graded else 0.5)  # noise can score far below chance
    chances = p_value(scores[:, 0], scores[:, 1:].max(axis=0))
    least = max(_STRONG_CORRELATION if scale.is_graded else _STRONG_AUC, (model or 0) - _RIVAL_WITHIN)
    found = [
        Confound(name, float(score), float(chance), bool(score >= least and chance <= 0.05))
        for name, score, chance in zip(features, scores[:, 0], chances, strict=True)
    ]
    return sorted(found, key=lambda confound: -confound.score)


def _held_out(features: Floats, targets: Floats, folds: Codes) -> Floats:
    """Ridge scores without the intercept, which leaving a speaker out would move against them."""
    flat = targets.reshape(len(targets), -1)
    scores = np.empty(flat.shape)
    for test in (folds == fold for fold in np.unique(folds)):
        known = features[~test]
        deviation = known.std(axis=0)
        standard = (features - known.mean(axis=0)) / np.where(deviation > 1e-9, deviation, np.inf)
        normal = standard[~test].T @ standard[~test] + np.eye(features.shape[1])
        scores[test] = standard[test] @ np.linalg.solve(normal, standard[~test].T @ flat[~test])
    return scores.reshape(targets.shape)


def _recording(corpus: Corpus) -> dict[str, Floats]:
    if corpus.signal_stats is None:
        return {}
    found = dict(corpus.map_audio(_levels))
    levels = np.stack([found[row] for row in range(len(corpus))])
    return {
        "duration": np.log(corpus.signal_stats[["seconds"]].to_numpy(dtype=float)),
        "level": levels[:, :1],
        "bandwidth": np.log(corpus.signal_stats[["bandwidth_hz", "rate"]].to_numpy(dtype=float) + 1),
        "noise in the pauses": levels[:, 1:],
    }


def _levels(samples: Waveform) -> Floats:
    """In dB: the speech, then the quietest tenth of the frames below 500 Hz, to 2 kHz, to 4 kHz and above."""
    power = power_spectrogram(samples, 512, 512)
    quiet = power[np.argsort(power.sum(axis=1))[: max(1, len(power) // 10)]].mean(axis=0)
    bands = [band.mean() for band in np.split(quiet, [16, 64, 128])]
    return 10 * np.log10(np.array([samples[speech_span(samples)].var(), *bands], dtype=float) + 1e-10)


def _metadata(corpus: Corpus) -> dict[str, Floats]:
    """Each other column, one-hot or as a number. Names of things, which never recur, are passed over."""
    features = {}
    for name in corpus.table.columns.difference(_NOT_METADATA, sort=False):
        values = corpus.column(name).astype(str)
        distinct = len(set(values))
        if distinct < 2 or np.array_equal(values, corpus.labels):
            continue
        numbers = pd.to_numeric(pd.Series(values).str.replace(",", "."), errors="coerce").to_numpy(float)
        known = np.isfinite(numbers)
        if distinct > 5 and known.mean() > 0.5:
            features[f"column {name}"] = np.c_[np.where(known, numbers, np.median(numbers[known])), known]
        elif distinct <= _MOST_VALUES:
            features[f"column {name}"] = np.eye(distinct)[encode(values)]
    return features


def confound_verdict(confounds: Sequence[Confound], has_model: bool) -> str:
    """Say in a sentence or two whether any confound gives cause for concern."""
    if not (named := [each.name for each in confounds if each.named]):
        tried = counted(len(confounds), "possible confound")
        return f"Of {tried} tried, none {'rivals the model' if has_model else 'predicts the label well'}."
    how_well = "about as well as the model does, or better" if has_model else "well"
    return (
        f"Confound: the label is predicted {how_well}, by {' alone and by '.join(named)} alone. Unless that "
        "is part of what you study, a model may pass by recognising it instead of the speech."
    )


def confound_lines(
    confounds: Sequence[Confound], graded: bool, has_model: bool, by_class: Sequence[ClassConfound] = ()
) -> list[str]:
    """Format the confounds and the verdict for a terminal. `by_class` are those of single classes."""
    verdict = []
    if confounds and (not by_class or any(each.named for each in confounds)):
        verdict = paragraph(confound_verdict(confounds, has_model))
    if by_class:
        verdict += paragraph(
            " ".join(["Confound:", *(each.text for each in by_class[:_MOST_SHOWN]), _BY_CLASS])
        )
    if not confounds:
        return ["", *verdict] if verdict else []
    rows = [[each.name, number(each.score), "!" * each.named] for each in confounds[:_MOST_SHOWN]]
    heading = ["label predicted by", "rank correlation" if graded else "AUC", ""]
    return ["", *table([heading, *rows]), *verdict]
