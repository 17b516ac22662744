"""What is to be predicted of each speaker: a class, a grade or a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Texts
from protovox.corpus.labels import match_names
from protovox.errors import InputError
from protovox.stats.ranks import auc, spearman
from protovox.stats.scores import Codes, Floats, encode
from protovox.text import listed, quoted


@dataclass(frozen=True)
class Scale:
    kind: Literal["classes", "ordered", "numeric"]
    classes: tuple[str, ...]  # from the lowest grade up, if ordered; none if numeric

    @classmethod
    def of(cls, labels: Texts, ordered: Sequence[str] | None = None, numeric: bool = False) -> "Scale":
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
        return self.kind != "classes"

    def values(self, labels: Texts) -> Floats:
        """One-hot classes, or one column of grades from 1 or of numbers. Shape: (rows, targets)."""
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
        """Rank correlation if graded, else AUC. Shapes: (rows, ..., targets) twice -> (...)."""
        return (
            np.nan_to_num(spearman(scores[..., 0], targets[..., 0]))
            if self.is_graded
            else auc(scores, targets)
        )


def with_shuffles(targets: Floats, sites: Codes | None, count: int, rng: np.random.Generator) -> Floats:
    """The targets, then `count` permutations: within each site or, if each has one label, of the sites.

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
    """The share of permutations, the true one counted, that do at least as well."""
    return (1 + (shuffled >= np.asarray(observed)[..., None] - 1e-12).sum(axis=-1)) / (1 + len(shuffled))
