"""Classification scores. They take confusion matrices, with any leading axes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

Codes = NDArray[np.intp]  # classes or groups, numbered from 0
Floats = NDArray[np.floating]
Matrix = NDArray[np.float32]  # (rows, columns), in the precision of embeddings


def encode(values: NDArray[np.generic]) -> Codes:
    """Number the distinct values in sorted order."""
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0]


def confusion(labels: Codes, predicted: Codes, classes: int) -> Floats:
    """Count the confusion matrix. Shape: (label, prediction)."""
    return confusion_by(np.zeros_like(labels), labels, predicted, classes).sum(axis=0)


def confusion_by(groups: Codes, labels: Codes, predicted: Codes, classes: int) -> Floats:
    """Count one confusion matrix for each group. Shape: (group, label, prediction)."""
    size = groups.max(initial=0) + 1
    cells = np.bincount((groups * classes + labels) * classes + predicted, minlength=size * classes**2)
    return cells.reshape(size, classes, classes).astype(float)


def recalls(matrix: Floats) -> Floats:
    """Return each class's recall, or NaN for a class with no clips."""
    return divide(np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(-1))


def f1_scores(matrix: Floats) -> Floats:
    """Return each class's 2 TP / (2 TP + FP + FN), or NaN for a class with no clips."""
    hits, clips = np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(-1)
    return divide(2 * hits, np.where(clips > 0, clips + matrix.sum(-2), 0))


def macro_f1(matrix: Floats) -> Floats:
    """Return the mean F1 of the classes that have clips, from 0 to 1."""
    return _mean_of_known(f1_scores(matrix))


def uar(matrix: Floats) -> Floats:
    """Return the unweighted average recall (UAR) of the classes that have clips, from 0 to 1."""
    return _mean_of_known(recalls(matrix))


def divide(top: Floats, bottom: Floats) -> Floats:
    """Divide, and give NaN without a warning where the divisor is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def sum_by(groups: Codes, values: Floats, size: int | None = None) -> Floats:
    """Sum each group's rows. Shapes: (n,), (n, ...) -> (groups, ...)."""
    shape = groups.max(initial=0) + 1 if size is None else size, len(groups)
    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=shape)
    flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
    return (members @ flat).reshape(shape[0], *values.shape[1:])


def mean_by(groups: Codes, values: Floats, size: int | None = None) -> Floats:
    """Average each group's rows. A group with none gets NaN."""
    sums = sum_by(groups, values, size)
    return divide(sums.T, np.bincount(groups, minlength=len(sums)).astype(float)).T


def _mean_of_known(values: Floats) -> Floats:
    return divide(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def unit_length(rows: NDArray[Any]) -> NDArray[Any]:
    """Scale each row to length 1 in its own precision, so that products are cosines. Zero stays zero."""
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
