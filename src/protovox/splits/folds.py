"""Folds that keep groups of clips whole."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, hstack
from scipy.sparse.csgraph import connected_components

from protovox.stats.scores import Codes, Floats, encode

_MOST_GROUPS_TO_REFINE = 200  # with more, the first greedy pass is already even


def components(size: int, first: Codes, second: Codes) -> Codes:
    """Number the groups that the links `first[i]` - `second[i]` make of `size` rows."""
    links = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.intp)


def join(*keys: NDArray[np.generic]) -> Codes:
    """Number groups in which rows that share a value of any key stay together. The text "" links nothing."""
    rows, leaders = [], []
    for key in keys:
        known = np.flatnonzero(key != "") if key.dtype.kind in "OU" else np.arange(len(key))
        codes = pd.factorize(key[known], use_na_sentinel=False)[0]
        first = np.unique(codes, return_index=True)[1]
        rows.append(known)
        leaders.append(known[first][codes])
    return components(len(keys[0]), np.concatenate(rows), np.concatenate(leaders))


def balanced_folds(
    groups: Codes, strata: Sequence[NDArray[np.generic]], shares: Sequence[float], rng: np.random.Generator
) -> Codes:
    """Return each row's fold. Groups stay whole, and each fold gets about its share of every stratum.

    No fold is empty if there are as many groups as folds. Strata are columns such as label and sex.
    """
    groups = encode(groups)
    loads = hstack([_loads(groups, encode(stratum)) for stratum in strata], format="csr")
    target = np.asarray(shares, dtype=float) / np.sum(shares)
    excess = np.zeros((len(target), loads.shape[1])) - target[:, None]
    fold = np.empty(loads.shape[0], dtype=np.intp)
    unused = set(range(len(target)))
    order = np.argsort(-loads.sum(axis=1) * rng.uniform(0.7, 1.3, len(fold)))
    for placed, group in enumerate(order):
        choices = sorted(unused) if len(order) - placed <= len(unused) else list(range(len(target)))
        own, load = slice(*loads.indptr[group : group + 2]), np.zeros(loads.shape[1])
        load[loads.indices[own]] = loads.data[own]
        fold[group] = choices[np.argmin((excess @ load / target)[choices])]
        excess[fold[group]] += load
        unused.discard(int(fold[group]))
    if len(fold) <= _MOST_GROUPS_TO_REFINE:
        _swap_while_better(fold, loads.toarray(), excess, target)
    return fold[groups]


def even_folds(groups: Codes, labels: Codes, most: int, rng: np.random.Generator) -> Codes:
    """Make a fold of each group or, where there are more than `most`, that many folds balanced by class."""
    groups = encode(groups)
    return groups if groups.max() < most else balanced_folds(groups, [labels], [1] * most, rng)


def _loads(groups: Codes, values: Codes) -> csr_array:
    """Each group's share of each value. Shape: (groups, values)."""
    loads = coo_array((np.ones(len(groups)), (groups, values))).tocsr()  # which adds up repeats
    loads.data /= np.bincount(values)[loads.indices]
    return loads


def _swap_while_better(fold: Codes, loads: Floats, excess: Floats, target: Floats) -> None:
    """Exchange or move groups while that lowers the squared excess, taken relative to each fold's share."""
    groups = len(fold)
    loads = np.vstack([loads, np.zeros_like(excess)])  # a move is an exchange with a fold's empty group
    overlap = loads @ loads.T
    apart = overlap.diagonal()[:, None] + overlap.diagonal() - 2 * overlap
    for _ in range(groups):
        home = np.concatenate([fold, np.arange(len(target))])
        pull = excess[home] @ loads.T
        half = (2 * (pull - pull.diagonal()[:, None]) + apart) / target[home][:, None]
        change = np.where(home[:, None] == home, 0, half + half.T)[:groups]
        change[np.bincount(fold)[fold] == 1, groups:] = 0
        a, b = np.unravel_index(change.argmin(), change.shape)
        if change[a, b] > -1e-12:
            return
        excess[home[a]] += loads[b] - loads[a]
        excess[home[b]] += loads[a] - loads[b]
        home[a], home[b] = home[b], home[a]
        fold[:] = home[:groups]
