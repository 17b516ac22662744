"""Folds of a whole corpus, for `protovox split`."""

from collections.abc import Sequence

import numpy as np

from protovox.corpus.corpus import Corpus, Texts
from protovox.errors import InputError
from protovox.splits.folds import balanced_folds
from protovox.splits.units import VOICES_NOTE, Unit, widest_unit
from protovox.stats.scores import Codes, encode
from protovox.text import counted, listed, quoted

_TRIES = 20


def assign_folds(
    corpus: Corpus, speakers: Texts, shares: Sequence[float], rng: np.random.Generator
) -> tuple[Codes, str, tuple[str, ...]]:
    """Each row's fold from 0, what no two folds share, and notes. `speakers` may be groups of like voices."""
    unit, notes = _unit(corpus, speakers, len(shares))
    count = unit.groups.max() + 1
    if joined := unit.count - count:
        notes.append(f"Duplicates stay in one fold, which ties {counted(joined, unit.name)} to others.")
    _check_sizes(corpus.labels, unit, len(shares))
    strata = [encode(corpus.labels), encode(corpus.column("sex"))]
    tries = [balanced_folds(unit.groups, strata, shares, rng) for _ in range(_TRIES if count < 200 else 1)]
    folds = min(tries, key=lambda folds: _unevenness(folds, strata, shares))
    if len(gaps := unit.spread.index[(_counts(strata[0], folds) == 0).any(axis=1)]):
        notes.append(f"Some fold has no clip of class {listed(gaps)}: too few {unit.name}s have it.")
    return folds, unit.name, tuple(notes)


def _unit(corpus: Corpus, speakers: Texts, folds: int) -> tuple[Unit, list[str]]:
    """Speakers, unless they are the classes, or there are just one or two."""
    if np.array_equal(speakers, corpus.labels):
        reason = "The speakers are the classes, so each is in every fold."
    elif (count := len(set(speakers))) < min(folds, 3):
        reason = f"With {counted(count, 'voice')}, results on these folds hold for no other voices."
    else:
        unit = widest_unit(corpus, ["speaker", "voice"], lambda _: True, speakers)
        return unit, [VOICES_NOTE] * (unit.name == "voice")

    def enough(unit: Unit) -> bool:
        return unit.spread.min() >= (2 if unit.name == "video" else folds)

    return widest_unit(corpus, ["video", "sentence", "recording"], enough), [reason]


def _check_sizes(labels: Texts, unit: Unit, folds: int) -> None:
    if (count := unit.groups.max() + 1) < folds:
        raise InputError(
            f"{folds} folds need {folds} {unit.name}s that share no duplicates, but there are {count}. "
            "Use fewer --folds or --ratios; `protovox inspect` lists any duplicates."
        )
    small = [
        f"{quoted(name)} has {counted(int((labels == name).sum()), 'clip')}"
        + f" from {counted(units, unit.name)}" * (unit.name != "clip")
        for name, units in unit.spread[unit.spread < folds].head(12).items()
    ]
    if small:
        raise InputError(
            f"{folds} folds need each class from {folds} {unit.name}s, but class {', '.join(small)}. "
            "Add clips, use fewer --folds or --ratios, or name the other classes with --classes."
        )


def _counts(values: Codes, folds: Codes) -> Codes:
    """Shape: (values, folds)."""
    size = folds.max() + 1
    return np.bincount(values * size + folds, minlength=(values.max() + 1) * size).reshape(-1, size)


def _unevenness(folds: Codes, strata: Sequence[Codes], shares: Sequence[float]) -> tuple[int, float]:
    """How many classes and sexes some fold lacks, and then how far the folds are from their shares."""
    target = np.asarray(shares) / np.sum(shares)
    counts = np.concatenate([_counts(stratum, folds) for stratum in strata])
    excess = counts / counts.sum(axis=1, keepdims=True) - target
    return int((counts == 0).sum()), float((excess**2 / target).sum())
