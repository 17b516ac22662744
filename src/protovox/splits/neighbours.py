"""The rows most like each row, at a cost that stops growing with the square of the corpus."""

from collections.abc import Iterator

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.stats.scores import Codes, Floats, Matrix

MOST_COMPARED_IN_FULL = 30_000
_LEAF, _TREES = 6000, 5
_BLOCK = 512


def top(scores: Floats, count: int) -> tuple[Floats, Codes]:
    """Return each row's highest scores and their columns, the earliest of equals first.

    It overwrites `scores`.
    """
    rows, best = np.arange(len(scores)), []
    for _ in range(count):
        columns = scores.argmax(axis=1)
        best.append((scores[rows, columns], columns))
        scores[rows, columns] = -np.inf
    values, places = zip(*best, strict=True)
    return np.stack(values, axis=1), np.stack(places, axis=1)


def most_alike(points: Matrix, count: int, guide: Matrix) -> tuple[Floats, Codes]:
    """Return each row's largest products with other rows, or minus infinity, and those rows.

    A large corpus is searched only within groups that lie close in `guide`, drawn in several ways.
    """
    values, places = np.full((len(points), count), -np.inf, np.float32), np.zeros((len(points), count), int)
    for group in _groups(guide):
        keys = points[group]
        for start in range(0, len(group), _BLOCK):
            rows, scores = group[start : start + _BLOCK], keys[start : start + _BLOCK] @ keys.T
            np.fill_diagonal(scores[:, start:], -np.inf)
            found, columns = top(scores, count)
            found[(group[columns][:, :, None] == _known(values[rows], places[rows])).any(axis=2)] = -np.inf
            both, theirs = np.hstack([values[rows], found]), np.hstack([places[rows], group[columns]])
            order = np.lexsort((theirs, -both))[:, :count]
            values[rows], places[rows] = (np.take_along_axis(each, order, 1) for each in (both, theirs))
    return values, places


def _known(values: Floats, places: Codes) -> Codes:
    return np.where(np.isfinite(values), places, -1)[:, None, :]


def _groups(guide: Matrix) -> Iterator[Rows]:
    """All rows at once, or the leaves of trees that halve them along the line between two of them."""
    if len(guide) <= MOST_COMPARED_IN_FULL:
        yield np.arange(len(guide))
        return
    rng = np.random.default_rng(0)
    parts = [rng.permutation(len(guide)) for _ in range(_TREES)]
    while parts:
        rows = parts.pop()
        if len(rows) <= _LEAF:
            yield np.sort(rows)
            continue
        line = np.subtract(*guide[rng.choice(rows, 2, replace=False)])
        along = np.concatenate([guide[part] @ line for part in np.array_split(rows, len(rows) // _LEAF)])
        cut = int(len(rows) * rng.uniform(0.4, 0.6))
        parts += np.split(rows[np.argsort(along, stable=True)], [cut])
