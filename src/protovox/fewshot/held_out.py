"""What a head says about clips that it has not seen: the source of its expected score and its calibration."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields

import numpy as np
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.head import Head
from protovox.stats.calibration import fit_temperature
from protovox.stats.intervals import Estimate, jackknife
from protovox.stats.scores import Codes, Floats, divide, encode, mean_by

# A head that has seen only these rows, and the blocks of all clips as that head reads them.
Learn = Callable[[Rows], tuple[Head, Tensor]]
_MOST_UNITS = 200


@dataclass(frozen=True)
class HeldOut:
    """One row for each clip that could be tested."""

    logits: Floats  # (clips, classes)
    likeness: Floats  # (clips, 2)
    labels: Codes
    groups: Codes
    folds: Codes

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Rows) -> "HeldOut":
        return HeldOut(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Iterable["HeldOut"], classes: int) -> "HeldOut":
        codes = np.empty(0, dtype=np.intp)
        parts = [
            cls(np.empty((0, classes), np.float32), np.empty((0, 2), np.float32), codes, codes, codes),
            *parts,
        ]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def temperature(self) -> float:
        return fit_temperature(self.logits, self.labels)

    def typicality(self, likeness: Floats) -> Floats:
        """The share of these clips that fit their class no better, each judged by its worse sign."""

        def worse_rank(signs: Floats) -> Codes:
            pairs = zip(np.sort(self.likeness.T), signs.T, strict=True)
            return np.min([np.searchsorted(known, sign, side="right") for known, sign in pairs], axis=0)

        return np.searchsorted(np.sort(worse_rank(self.likeness)), worse_rank(likeness), side="right") / max(
            1, len(self)
        )

    def recall(self) -> Estimate:
        return uar_estimate(self.groups, self.labels, self.logits.argmax(1))

    def recalls(self) -> Floats:
        """Of each class; NaN for one that could not be tested."""
        hits, classes = self.logits.argmax(1) == self.labels, self.logits.shape[1]
        return mean_by(self.labels, hits.astype(float), classes)


def hold_out(learn: Learn, labels: Codes, groups: Codes, folds: Codes, fold: int) -> list[HeldOut]:
    """Test the clips of one fold whose class the other folds have. Nothing, if those have only one class."""
    training = np.flatnonzero(folds != fold)
    rows = np.flatnonzero((folds == fold) & np.isin(labels, labels[training]))
    if not len(rows) or len(set(labels[training])) < 2:
        return []
    head, blocks = learn(training)
    return [HeldOut(*head.score(blocks[rows]), labels[rows], groups[rows], folds[rows])]


def uar_estimate(units: Codes, labels: Codes, predicted: Codes, clips: int | None = None) -> Estimate:
    """Mean recall, with an interval over independent units. `clips` counts distinct ones, if some recur."""
    units, codes = encode(units) % _MOST_UNITS, encode(labels)
    counts = np.zeros((units.max() + 1, 2, codes.max() + 1))
    np.add.at(counts, (units, (predicted == labels).astype(int), codes), 1)

    def uar(counts: Floats) -> Floats:
        sizes = counts.sum(-2)
        return divide(np.nansum(divide(counts[..., 1, :], sizes), -1), (sizes > 0).sum(-1))

    return jackknife(np.arange(len(counts)), counts, uar).share(clips or len(labels))
