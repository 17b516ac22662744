"""Folds of a whole corpus, for `protovox split`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus, Texts
from protovox.errors import InputError
from protovox.grouping.folds import balanced_folds, join
from protovox.grouping.segments import duplicates_of
from protovox.stats.scores import Codes
from protovox.storage.text import counted, listed, quoted

_TRIES = 20


def assign_folds(
    corpus: Corpus, speakers: Texts, shares: Sequence[float], rng: np.random.Generator
) -> tuple[Codes, str, tuple[str, ...]]:
    """Each row's fold from 0, what no two folds share, and notes. `speakers` may be groups of like voices."""
    unit, names, notes = _unit(corpus, speakers, len(shares))
    groups = join(names, duplicates_of(corpus))
    if joined := len(set(names)) - len(set(groups)):
        notes.append(f"Duplicates stay in one fold, which ties {counted(joined, unit)} to others.")
    _check_sizes(corpus.labels, groups, unit, len(shares))
    strata = [corpus.labels, corpus.column("sex")]
    tries = (
        balanced_folds(groups, strata, shares, rng) for _ in range(_TRIES if len(set(groups)) < 200 else 1)
    )
    folds = min(tries, key=lambda folds: _unevenness(folds, strata, shares))
    counts = pd.crosstab(corpus.labels, folds)
    if len(gaps := counts.index[(counts == 0).any(axis=1)]):
        notes.append(f"Some fold has no clip of class {listed(gaps)}: too few {unit}s have it.")
    return folds, unit, tuple(notes)


def _unit(corpus: Corpus, speakers: Texts, folds: int) -> tuple[str, Texts, list[str]]:
    """Speakers, unless they are the classes, or there are just one or two."""
    if np.array_equal(speakers, corpus.labels):
        reason = "The speakers are the classes, so each is in every fold."
    elif len(set(speakers)) < min(folds, 3):
        reason = (
            f"With {counted(len(set(speakers)), 'voice')}, results on these folds hold for no other voices."
        )
    elif all(corpus.column("speaker")):
        return "speaker", speakers, []
    else:
        note = "Clips without a speaker were grouped by voice, which can err. A speaker column is safer."
        return "voice", speakers, [note]
    for column, unit in (("video", "video"), ("sentence", "sentence"), ("path", "recording")):
        names = corpus.column(column)
        if all(names) and pd.Series(names).groupby(corpus.labels).nunique().min() >= (
            2 if column == "video" else folds
        ):
            return unit, names, [reason]
    return "clip", np.arange(len(corpus)).astype(str).astype(object), [reason]


def _check_sizes(labels: Texts, groups: Codes, unit: str, folds: int) -> None:
    if len(set(groups)) < folds:
        raise InputError(
            f"{folds} folds need {folds} {unit}s that share no duplicates, but there are {len(set(groups))}. "
            "Use fewer --folds or --ratios; `protovox inspect` lists any duplicates."
        )
    sizes = pd.Series(groups).groupby(labels).agg(["size", "nunique"])
    small = [
        f"{quoted(name)} has {counted(clips, 'clip')}" + f" from {counted(units, unit)}" * (unit != "clip")
        for name, clips, units in sizes[sizes["nunique"] < folds].itertuples()
    ]
    if small:
        raise InputError(
            f"{folds} folds need each class from {folds} {unit}s, but class {', '.join(small[:12])}. "
            "Add clips, use fewer --folds or --ratios, or name the other classes with --classes."
        )


def _unevenness(folds: Codes, strata: Sequence[Texts], shares: Sequence[float]) -> tuple[int, float]:
    """How many classes and sexes some fold lacks, and then how far the folds are from their shares."""
    target = np.asarray(shares) / np.sum(shares)
    counts = np.concatenate([pd.crosstab(stratum, folds).to_numpy() for stratum in strata])
    excess = counts / counts.sum(axis=1, keepdims=True) - target
    return int((counts == 0).sum()), float((excess**2 / target).sum())
