"""The real-speech baseline: prototypes of the real corpus, and what its own clips score while held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.evaluation.clipset import LEAST_SPEAKERS, ClipSet, RealSet, pool_cases
from protovox.evaluation.distances import Places, nearest_by_class
from protovox.fewshot.prototypes import Distance, Prototypes
from protovox.splits.folds import even_folds, join
from protovox.splits.units import heard_note
from protovox.stats.calibration import fit_temperature
from protovox.stats.scores import Codes, Floats, encode

FoldKind = Literal["speaker", "voice", "sentence", "clip"]

_FOLDS_WITHIN_SPEAKERS = 5


@dataclass(frozen=True)
class Classifier:
    """Prototypes of standardised embeddings, which may have been fitted without some of the classes."""

    prototypes: Prototypes
    present: np.ndarray  # whether each class had a clip

    @classmethod
    def fit(
        cls, embeddings: Tensor, labels: Codes, cases: Codes, classes: int, distance: Distance
    ) -> "Classifier":
        """Fit the prototypes, with the clips of each case counted as their mean."""
        first, means = pool_cases(cases, embeddings.numpy())
        members = torch.from_numpy(labels[first, None] == np.arange(classes)).float()
        distance = distance if classes > 1 else "euclidean"  # a lone prototype has no use for a covariance
        prototypes = Prototypes.fit(torch.from_numpy(means), members, distance, standardise=True)
        return cls(prototypes, members.any(0).numpy())

    def logits(self, embeddings: Tensor) -> Floats:
        """Return logits that sum to zero for each clip, with any absent class placed last."""
        logits = self.prototypes.logits(embeddings).numpy()
        logits[:, ~self.present] = logits[:, self.present].min(axis=1, keepdims=True) - 2
        return logits - logits.mean(axis=1, keepdims=True)


class CrossValidation:
    """One cross-validation of the real corpus. Each fold has its own scaling and prototypes."""

    def __init__(self, real: RealSet, kind: FoldKind, fold: Codes, distance: Distance) -> None:
        self.real, self.kind, self.fold = real, kind, fold
        self.by_speaker = kind in ("speaker", "voice")
        self.splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in np.unique(fold)]
        self.models = [_fit(real, train, distance) for train, _ in self.splits]
        self.logits = np.empty((len(real), len(real.classes)))  # of each real clip while it is held out
        for (_, test), model in zip(self.splits, self.models, strict=True):
            self.logits[test] = model.logits(real.content[test])
        self.present = np.stack([model.present for model in self.models])  # (folds, classes)
        self.usable = np.flatnonzero(self.present[fold, real.labels])  # clips whose class the others have
        self.temperature = fit_temperature(self.logits[self.usable], real.labels[self.usable])

    def nearest(self, clips: ClipSet, fold: Codes, originals: Codes, peers: Rows) -> tuple[Floats, Floats]:
        """Return `nearest_by_class` for a set's sample and for the held-out real clips.

        Both search the same real clips. A candidate with no fold (-1) gets its mean over the folds, and a
        copy always finds its original. A large real corpus is sampled, `peers` first, and the rest get NaN.
        """
        real, labels = self.real, clips.labels[clips.sample]
        found, held_out = np.full((len(self.models), len(labels), 2), np.nan), np.full((len(real), 2), np.nan)
        order = real.rng().permutation(len(real))
        order = order[np.lexsort((~np.isin(order, real.sample), ~np.isin(order, peers)))]
        sampled = order[: len(real.sample)]
        for number, ((train, test), model) in enumerate(zip(self.splits, self.models, strict=True)):
            rows, standardise = np.flatnonzero((fold == number) | (fold < 0)), model.prototypes.standardise
            queries, asked = standardise(clips.sampled[rows]), np.intersect1d(test, sampled)
            searched = standardise(real.content[train]), real.labels[train]
            held_out[asked] = nearest_by_class(
                standardise(real.content[asked]), real.labels[asked], *searched
            )
            found[number, rows] = nearest_by_class(queries, labels[rows], *searched)
            copies = np.flatnonzero(originals[rows] >= 0)
            theirs = standardise(real.content[originals[rows[copies]]])
            gaps = (queries[copies] - theirs).norm(dim=1, keepdim=True).numpy()
            found[number, rows[copies]] = np.fmin(found[number, rows[copies]], gaps)
        return np.ma.masked_invalid(found).mean(axis=0).filled(np.nan), held_out


class Baseline:
    """The real corpus, and what is fitted to it once for all candidate sets."""

    def __init__(self, real: RealSet, distance: Distance, most_folds: int = 10) -> None:
        self.real, self.distance, self.most_folds = real, distance, most_folds
        self.model = _fit(real, np.arange(len(real)), distance)
        self.standardise = self.model.prototypes.standardise
        self.speaker_groups = groups = join(real.related, real.speakers)
        # The default test is speaker-independent, unless that would leave most classes without a prototype.
        if groups.max() + 1 >= LEAST_SPEAKERS and _shared_classes(groups, real.labels) >= 0.5:
            self.default = self._hold_out("speaker" if real.named_speakers else "voice", groups)
        else:
            self.default = self.same_speakers
        self.heard = heard_note(real.embeddings.settings, real.corpus)  # by a pre-trained encoder
        standard = self.standardise(real.content)
        self.places = Places.of(
            standard, real.labels, self.model.prototypes, standard, self.default.fold, real.held_rows
        )

    @cached_property
    def same_speakers(self) -> CrossValidation:
        """The speaker-dependent test, which is run only if it is needed.

        It holds out whole sentences or, where they are unknown or are the classes, clips.
        """
        real, sentences = self.real, self.real.corpus.column("sentence")
        groups = join(real.related, sentences)
        if "" not in sentences and _shared_classes(groups, real.labels) == 1:
            return self._hold_out("sentence", groups)
        if _shared_classes(fold := clip_folds(real), real.labels) < 0.5:
            raise InputError(
                f'The clips of most classes in "{real.corpus.name}" are copies of one recording, so none can '
                "be held out. Add other recordings."
            )
        return CrossValidation(real, "clip", fold, self.distance)

    def _hold_out(self, kind: FoldKind, groups: Codes) -> CrossValidation:
        fold = even_folds(groups, self.real.labels, self.most_folds, self.real.rng())
        return CrossValidation(self.real, kind, fold, self.distance)


def clip_folds(real: RealSet) -> Codes:
    """Deal the clips into folds, evenly within each class and speaker.

    Each group of related clips is dealt as its original, so that adding altered copies moves no clip.
    """
    groups = join(real.related, real.corpus.column("video"))
    originals_first = np.argsort(real.corpus.column("source") != "", stable=True)
    first = originals_first[np.unique(groups[originals_first], return_index=True)[1]]
    draws = real.rng().random(len(first))[first.argsort().argsort()]
    order = np.lexsort((draws, encode(real.speakers)[first], real.labels[first]))
    return (np.argsort(order) % _FOLDS_WITHIN_SPEAKERS)[groups]


def _fit(real: RealSet, rows: Rows, distance: Distance) -> Classifier:
    return Classifier.fit(
        real.content[rows], real.labels[rows], real.cases[rows], len(real.classes), distance
    )


def _shared_classes(groups: Codes, labels: Codes) -> float:
    """Return the share of classes that occur in more than one group."""
    return float(np.mean([len(set(groups[labels == label])) > 1 for label in np.unique(labels)]))
