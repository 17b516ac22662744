"""Classes that were recorded differently from the others, so that a model may learn their channel.

One such class among five hardly moves an average over classes, so each class is looked at alone. Classes also
differ by nature, as anger is louder and brighter than sadness. A cause is therefore named only where its
measure has a value that speech does not have by itself, and leaves a wide gap between the classes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp

from protovox.corpus.corpus import Texts
from protovox.stats.ranks import auc
from protovox.stats.scores import Codes, Floats
from protovox.text import quoted

_LEAST_SHARE, _MOST_OTHERS = 0.6, 0.15  # of the clips beyond the gap, in a named class and in the rest
_LEAST_CLIPS, _ALPHA = 2, 0.01


@dataclass(frozen=True)
class ClassConfound:
    """A class whose channel sets it apart."""

    label: str
    cause: str  # "bandwidth", "noise" or "reverberation"
    score: float  # the AUC of the cause's measure, against the classes that were recorded otherwise
    is_poorer: bool  # or else it is the other classes that have the poorer channel
    text: str


@dataclass(frozen=True)
class _Cause:
    name: str
    measure: Callable[[pd.DataFrame], pd.Series]  # in dB, and higher in the poorer channel
    onset: float  # clean speech stays below this
    gap: float  # classes that were recorded alike lie closer together than this
    poorer: str
    better: str


def _noisiness(conditions: pd.DataFrame) -> pd.Series:
    """Minus the range above the pauses, unless the decay is so slow that echo is what fills them."""
    range_db = conditions["range_db"]
    return -range_db.mask(conditions["decay_db"] < (0.45 * range_db).clip(upper=18), np.inf).clip(upper=60)


_NARROW = "lack the high frequencies that the other classes have, as over a telephone or at a low sample rate"
_WIDE = "have high frequencies that the other classes lack, as if only those came over a telephone"
_CAUSES = (
    _Cause("bandwidth", lambda each: each["treble_loss_db"].clip(upper=40), 18, 14, _NARROW, _WIDE),
    _Cause(
        "bandwidth",
        lambda each: each["band_loss_db"],
        48,
        14,
        "lack the low and high frequencies that the other classes have, as over a telephone",
        "have low and high frequencies that the other classes lack, as if only those came over a telephone",
    ),
    _Cause(
        "noise",
        _noisiness,
        -48,
        12,
        "have more background noise than the other classes",
        "have less background noise than the other classes",
    ),
    _Cause(
        "reverberation",
        lambda each: -20 * np.log10(each["decay_db"].clip(1, 30)),
        -26,
        3,
        "die away more slowly than the other classes, as in a room with more echo",
        "die away faster than the other classes, as in a room with less echo",
    ),
)
_SHORTEST_DECAY_S = 0.8  # a shorter word may have no sound that stops abruptly
_MEASURES = ["seconds", "treble_loss_db", "band_loss_db", "floor_db", "range_db", "decay_db"]
_LOUDER_FLOOR_DB = 6  # without this, a small range shows soft speech and not noise


def class_confounds(conditions: pd.DataFrame, labels: Texts) -> list[ClassConfound]:
    """Name each class that was recorded unlike most, with the first cause that shows it.

    Both arguments have a row for each clip, and `conditions` come from `measure_conditions`.
    """
    conditions = conditions.reindex(range(len(labels)), columns=_MEASURES).astype(float)
    conditions["decay_db"] = conditions["decay_db"].where(conditions["seconds"] >= _SHORTEST_DECAY_S)
    found = [each for cause in _CAUSES for each in _set_apart(cause, conditions, np.asarray(labels, object))]
    first: dict[str, ClassConfound] = {}
    for each in sorted(found, key=lambda each: not each.is_poorer):  # noise also adds high frequencies
        first.setdefault(each.label, each)
    return list(first.values())


def _set_apart(cause: _Cause, conditions: pd.DataFrame, labels: Texts) -> list[ClassConfound]:
    """Divide the classes at the widest gap between their medians, and test those on its smaller side."""
    values = cause.measure(conditions).dropna()
    classes = values.groupby(labels := labels[values.index])
    medians = classes.median()[classes.size() >= _LEAST_CLIPS].sort_values()
    gaps = medians.diff().where(medians >= cause.onset)
    if not (gaps >= cause.gap).any():
        return []
    limit = medians[gaps.idxmax()] - gaps.max() / 2
    poor = medians > limit
    is_poorer = bool(2 * poor.sum() <= len(poor))
    sign, few = 1 if is_poorer else -1, medians.index[poor == is_poorer]
    scores, rest = sign * values.to_numpy(), ~np.isin(labels, few)
    beyond, floors, found = scores > sign * limit, sign * conditions["floor_db"].to_numpy()[values.index], []
    for label in sorted(few):
        own = labels == label
        if (
            beyond[own].mean() >= _LEAST_SHARE
            and beyond[rest].mean() <= _MOST_OTHERS
            and _chance(beyond[own], beyond[rest]) * len(medians) <= _ALPHA
            and (cause.name != "noise" or np.median(floors[own]) - np.median(floors[rest]) > _LOUDER_FLOOR_DB)
        ):
            score = float(auc(scores[own | rest, None], own[own | rest, None]))
            text = f"The clips of class {quoted(label)} {cause.poorer if is_poorer else cause.better}."
            found.append(ClassConfound(str(label), cause.name, score, is_poorer, text))
    return found


def _chance(own: np.ndarray, rest: np.ndarray) -> float:
    """Fisher's exact test, one-sided, that the flags are as common in `own` as in the `rest`."""

    def log_ways(total: int, chosen: int | Codes) -> Floats:
        return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)

    flagged = int(own.sum() + rest.sum())
    counts = np.arange(own.sum(), min(len(own), flagged) + 1)
    ways = logsumexp(log_ways(len(own), counts) + log_ways(len(rest), flagged - counts))
    return float(np.exp(ways - log_ways(len(own) + len(rest), flagged)))
