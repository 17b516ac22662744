"""The speakers of a study, what is to be predicted of each, and permutations of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Texts
from protovox.corpus.labels import match_names
from protovox.errors import InputError
from protovox.stats.ranks import auc, spearman
from protovox.stats.scores import Codes, Floats, encode, mean_by
from protovox.text import listed, quoted

_MOST_SINGLE_FOLDS, _FOLDS = 60, 10  # up to 60 groups are held out one at a time, and more in ten folds


@dataclass(frozen=True)
class Scale:
    """The kind of label: unordered classes, ordered grades or numbers."""

    kind: Literal["classes", "ordered", "numeric"]
    classes: tuple[str, ...]  # from the lowest grade up, if ordered; none if numeric

    @classmethod
    def of(cls, labels: Texts, ordered: Sequence[str] | None = None, numeric: bool = False) -> "Scale":
        """Choose the scale that the options --ordered and --numeric ask for."""
        if ordered and numeric:
            raise InputError("Give --ordered for named grades or --numeric for numbers, not both.")
        if numeric:
            return cls("numeric", ())
        if not ordered:
            return cls("classes", tuple(sorted(set(labels))))
        if len(set(ordered)) < max(2, len(ordered)):
            raise InputError(f"--ordered takes each grade once, from the lowest up, not {listed(ordered)}.")
        return cls("ordered", tuple(ordered))

    @property
    def is_graded(self) -> bool:
        """Tell whether the labels are grades or numbers, and so need regression."""
        return self.kind != "classes"

    def values(self, labels: Texts) -> Floats:
        """Encode labels as one-hot classes, as grades from 1 or as numbers. Shape: (rows, targets)."""
        if self.kind == "numeric":
            text = pd.Series(labels, dtype=str).str.replace(",", ".").str.removesuffix("%")
            numbers = pd.to_numeric(text, errors="coerce").to_numpy(dtype=float)
            for label in labels[~np.isfinite(numbers)][:1]:
                raise InputError(f"The label {quoted(label)} is not a number. Fix it, or use --ordered.")
            return numbers[:, None]
        spellings = match_names(labels, self.classes)
        if unknown := sorted(set(labels) - set(spellings)):
            raise InputError(
                f"The label {listed(unknown)} is not among {listed(self.classes)}. "
                "Add it to --ordered, rename it with --map, or leave it out with --classes."
            )
        codes = np.array([self.classes.index(spellings[label]) for label in labels])
        return codes[:, None] + 1.0 if self.is_graded else np.eye(len(self.classes))[codes]

    def agreement(self, scores: Floats, targets: Floats) -> Floats:
        """Return the rank correlation if graded, else the AUC. Shapes: (rows, ..., targets) -> (...)."""
        if self.is_graded:
            return np.nan_to_num(spearman(scores[..., 0], targets[..., 0]))
        return auc(scores, targets)


@dataclass(frozen=True)
class Speakers:
    """Each speaker's mean embedding and label, so that a speaker counts once however many clips they gave."""

    names: Texts
    clips: Codes  # how many each gave
    means: Floats  # (speakers, layers, width)
    variances: Floats  # of their clips about those means
    targets: Floats  # (speakers, targets)
    groups: Codes  # held out together: a site, or speakers who share a recording

    @classmethod
    def of(cls, names: Texts, embeddings: Floats, targets: Floats, groups: Codes) -> "Speakers":
        """Pool clips by speaker. Each argument has one row for each clip."""
        names, first, who = np.unique(names, return_index=True, return_inverse=True)
        means = mean_by(who, embeddings)
        variances = mean_by(who, np.square(embeddings - means.astype(embeddings.dtype)[who]))
        return cls(names, np.bincount(who), means, variances, mean_by(who, targets), encode(groups[first]))

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Codes) -> "Speakers":
        """Return only the speakers in these rows."""
        return Speakers(*(values[rows] for values in vars(self).values()))


def deal_folds(groups: Codes, rng: np.random.Generator) -> Codes:
    """Assign each group to a fold without looking at the labels, as a permutation test requires."""
    groups = encode(groups)
    return groups if groups.max() < _MOST_SINGLE_FOLDS else rng.permutation(groups.max() + 1)[groups] % _FOLDS


def with_shuffles(targets: Floats, sites: Codes | None, count: int, rng: np.random.Generator) -> Floats:
    """Stack the targets and `count` permutations: within sites or, if each has one label, of whole sites.

    Shapes: (rows, targets) -> (rows, 1 + count, targets).
    """
    sites = np.zeros(len(targets), dtype=np.intp) if sites is None else encode(sites)
    first = np.unique(sites, return_index=True)[1]
    if sites.max() and np.array_equal(targets, targets[first][sites]):
        orders = [rng.permutation(first)[sites] for _ in range(count)]
    else:
        places = np.argsort(np.argsort(sites, stable=True))
        orders = [np.lexsort((rng.random(len(sites)), sites))[places] for _ in range(count)]
    return targets[np.column_stack([np.arange(len(targets)), *orders])]


def p_value(observed: Floats, shuffled: Floats) -> Floats:
    """Return the share of permutations, the true labelling included, that score at least as well."""
    return (1 + (shuffled >= np.asarray(observed)[..., None] - 1e-12).sum(axis=-1)) / (1 + len(shuffled))
