"""How a measure differs between classes once each speaker's own level is taken out."""

import numpy as np
from numpy.typing import NDArray

from protovox.stats.intervals import Sampled, influence
from protovox.stats.scores import Codes, Floats, encode


def class_effects(
    values: Floats, labels: Codes, speakers: Codes, units: NDArray[np.generic], sample: str
) -> dict[int, Sampled]:
    """Fit value = speaker + class by least squares, where the classes' effects sum to zero.

    The intervals are a jackknife over `units`, and never narrower than for independent clips. The result is
    empty unless there are two classes, and speakers who link them all.
    """
    classes, labels, speakers = np.unique(labels), encode(labels), encode(speakers)
    if len(classes) < 2 or not is_linked(labels, speakers):
        return {}
    effects, variances = _fit(values, labels, speakers, len(classes))
    residuals = values - effects[labels]
    residuals -= (np.bincount(speakers, residuals) / np.bincount(speakers))[speakers]
    freedom = len(values) - speakers.max() - len(classes)
    floors = np.sqrt(variances * (residuals @ residuals) / freedom) if freedom > 0 else variances * np.nan
    unit_of, names = encode(units), np.unique(units)
    others = (unit_of != unit for unit in range(len(names)))
    left_out = np.array(
        [_fit(values[rows], labels[rows], speakers[rows], len(classes))[0] for rows in others]
    )
    return {
        int(label): Sampled(float(effect), {sample: influence(names, without)}, float(floor))
        for label, effect, without, floor in zip(classes, effects, left_out.T, floors, strict=True)
    }


def is_linked(labels: Codes, speakers: Codes) -> bool:
    """Tell whether each two classes can be compared within speakers, directly or through other classes."""
    labels = encode(labels)
    return bool(np.isfinite(_fit(np.zeros(len(labels)), labels, speakers, labels.max() + 1)[0]).all())


def _fit(values: Floats, labels: Codes, speakers: Codes, classes: int) -> tuple[Floats, Floats]:
    """The effects, and their variances for residuals of variance 1. NaN where the classes are not linked."""
    size, cells = (speakers.max(initial=0) + 1) * classes, speakers * classes + labels
    counts, sums = (np.bincount(cells, weights, size).reshape(-1, classes) for weights in (None, values))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    scales, axes = np.linalg.eigh(np.diag(counts.sum(axis=0)) - counts.T @ shares)
    if (scales[1:] < 1e-8).any():  # the first is always zero, as a shared offset belongs to the speakers
        return np.full(classes, np.nan), np.full(classes, np.nan)
    inverse = axes[:, 1:] / scales[1:] @ axes[:, 1:].T
    return inverse @ (sums.sum(axis=0) - sums.sum(axis=1) @ shares), inverse.diagonal()
