"""The real corpus as a yardstick: its prototypes, and what its own clips score while held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.evaluation.cases import Classifier, fit_cases
from protovox.evaluation.clipset import LEAST_SPEAKERS, ClipSet
from protovox.evaluation.distances import Places, nearest_by_class
from protovox.fewshot.prototypes import Distance
from protovox.splits.folds import even_folds, join
from protovox.stats.calibration import fit_temperature
from protovox.stats.scores import Codes, Floats, encode

FoldKind = Literal["speaker", "voice", "sentence", "clip"]
_FOLDS_WITHIN_SPEAKERS = 5


def finite_logits(model: Classifier, vectors: Tensor) -> Floats:
    """The model's logits, with a class that it never saw placed last rather than at minus infinity."""
    logits = model.prototypes.logits(vectors).numpy()
    present = model.present
    logits[:, ~present] = logits[:, present].min(axis=1, keepdims=True) - 2
    return logits - logits.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Yardstick:
    """One cross-validation of the real corpus. Each fold has its own scaling and prototypes."""

    real: ClipSet
    kind: FoldKind
    fold: Codes
    distance: Distance

    @property
    def by_speaker(self) -> bool:
        return self.kind in ("speaker", "voice")

    @cached_property
    def splits(self) -> list[tuple[Rows, Rows]]:
        """Each fold's training and held-out rows."""
        return [
            (np.flatnonzero(self.fold != f), np.flatnonzero(self.fold == f)) for f in np.unique(self.fold)
        ]

    @cached_property
    def models(self) -> list[Classifier]:
        return [fit(self.real, train, self.distance) for train, _ in self.splits]

    @cached_property
    def logits(self) -> Floats:
        """Of each real clip while it is held out."""
        logits = np.empty((len(self.real), len(self.real.classes)))
        for (_, test), model in zip(self.splits, self.models, strict=True):
            logits[test] = finite_logits(model, self.real.content[test])
        return logits

    @cached_property
    def usable(self) -> Rows:
        """The real clips whose class is still known while they are held out."""
        known = np.stack([model.present for model in self.models])
        return np.flatnonzero(known[self.fold, self.real.labels])

    @cached_property
    def temperature(self) -> float:
        return fit_temperature(self.logits[self.usable], self.real.labels[self.usable])

    def nearest(self, clips: ClipSet, fold: Codes, originals: Codes) -> tuple[Floats, Floats]:
        """`nearest_by_class` of the set's sample and of the held-out real clips, searching the same clips.

        A candidate with no fold (-1) gets its mean over the folds, and a copy always finds its original.
        """
        real, labels = self.real, clips.labels[clips.sample]
        found, held_out = np.full((len(self.models), len(labels), 2), np.nan), np.empty((len(real), 2))
        for number, ((train, test), model) in enumerate(zip(self.splits, self.models, strict=True)):
            rows = np.flatnonzero((fold == number) | (fold < 0))
            standard, queries = model.standardise(real.content), model.standardise(clips.sampled[rows])
            searched = standard[train], real.labels[train]
            held_out[test] = nearest_by_class(standard[test], real.labels[test], *searched)
            found[number, rows] = nearest_by_class(queries, labels[rows], *searched)
            copies = np.flatnonzero(originals[rows] >= 0)
            gaps = (queries[copies] - standard[originals[rows[copies]]]).norm(dim=1, keepdim=True).numpy()
            found[number, rows[copies]] = np.fmin(found[number, rows[copies]], gaps)
        return np.ma.masked_invalid(found).mean(axis=0).filled(np.nan), held_out


def fit(clips: ClipSet, rows: Rows, distance: Distance) -> Classifier:
    return fit_cases(clips.content[rows], clips.labels[rows], clips.cases[rows], len(clips.classes), distance)


@dataclass(frozen=True, eq=False)
class Reference:
    """The real corpus, and what is fitted to it once for all candidate sets."""

    real: ClipSet
    distance: Distance
    most_folds: int = 10

    @cached_property
    def model(self) -> Classifier:
        return fit(self.real, np.arange(len(self.real)), self.distance)

    @cached_property
    def places(self) -> Places:
        standard = self.model.standardise(self.real.content)
        return Places.of(standard, self.real.labels, self.model.prototypes, standard, self.default.fold)

    @cached_property
    def speaker_groups(self) -> Codes:
        """Speakers, joined where they share a recording."""
        return join(self.real.related, self.real.speakers)

    @cached_property
    def new_speakers(self) -> Yardstick | None:
        """Whole speakers held out; None with too few of them, or where that would remove most classes."""
        real, groups = self.real, self.speaker_groups
        if groups.max() + 1 < LEAST_SPEAKERS or _shared_classes(groups, real.labels) < 0.5:
            return None
        fold = even_folds(groups, real.labels, self.most_folds, real.rng())
        return Yardstick(real, "speaker" if real.named_speakers else "voice", fold, self.distance)

    @cached_property
    def same_speakers(self) -> Yardstick:
        """Whole sentences held out or, where sentences are unknown or are the classes, clips."""
        real, column = self.real, self.real.corpus.column
        groups = join(real.related, column("sentence"))
        if "" not in column("sentence") and _shared_classes(groups, real.labels) == 1:
            return Yardstick(
                real, "sentence", even_folds(groups, real.labels, self.most_folds, real.rng()), self.distance
            )
        if _shared_classes(self.clip_folds, real.labels) < 0.5:
            raise InputError(
                f'The clips of most classes in "{real.corpus.name}" are copies of one recording, so none can '
                "be held out. Add other recordings."
            )
        return Yardstick(real, "clip", self.clip_folds, self.distance)

    @cached_property
    def clip_folds(self) -> Codes:
        """Folds dealt out evenly within each class and speaker, with copies kept together."""
        real = self.real
        groups = join(real.related, real.corpus.column("video"))
        first = np.unique(groups, return_index=True)[1]
        order = np.lexsort((real.rng().random(len(first)), encode(real.speakers)[first], real.labels[first]))
        return (np.argsort(order) % _FOLDS_WITHIN_SPEAKERS)[groups]

    @property
    def default(self) -> Yardstick:
        return self.new_speakers or self.same_speakers


def _shared_classes(groups: Codes, labels: Codes) -> float:
    """The share of classes that occur in more than one group."""
    return float(np.mean([len(set(groups[labels == label])) > 1 for label in np.unique(labels)]))
