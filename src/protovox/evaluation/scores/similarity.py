"""Similarity: are the candidates recognised as their labels by prototypes of the real clips?"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.baseline import CrossValidation
from protovox.evaluation.clipset import ClipSet, Units
from protovox.evaluation.results import ClassSimilarity, Confusion, Similarity, VoiceMatch
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.comparisons import Contender, Measure
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import (
    Codes,
    Floats,
    confusion_by,
    divide,
    macro_f1,
    mean_by,
    uar,
)


class Tally:
    """Predictions counted for each unit, from which every classification score and its interval follows."""

    def __init__(self, units: Units, labels: Codes, predicted: Codes, classes: int) -> None:
        self.units = units
        self.parts = confusion_by(units.of_clip, labels, predicted, classes)
        self.total = self.parts.sum(axis=0)

    @classmethod
    def of(cls, clips: ClipSet, rows: Rows, logits: Floats) -> "Tally":
        """Count the predictions that these logits make for these rows."""
        rows, logits = clips.by_case(rows, logits)
        return cls(clips.units_of(rows), clips.labels[rows], logits.argmax(axis=1), len(clips.classes))

    @classmethod
    def held_out(cls, test: CrossValidation, rows: Rows) -> "Tally":
        """Count the predictions for these real rows while they are held out."""
        return cls.of(test.real, rows, test.logits[rows])

    @property
    def confusion(self) -> Confusion:
        """The confusion matrix of all units together."""
        return self.total.astype(int).tolist()

    def sampled_f1(self, sample: str = "speakers") -> Sampled:
        """Return the macro F1, with each unit's influence on it."""
        return jackknife(self.units.names, self.parts, macro_f1, sample)

    def f1(self) -> Estimate:
        """Return the macro F1."""
        return self.sampled_f1().share(self.total.sum())

    def uar(self) -> Estimate:
        """Return the unweighted average recall."""
        return jackknife(self.units.names, self.parts, uar).share(self.total.sum())

    def recall(self, label: int) -> Estimate:
        """Return one class's recall."""
        return self._share(label, self.parts[:, label].sum(axis=1))

    def per_class(self, classes: list[str], real: "Tally") -> dict[str, ClassSimilarity]:
        """Return the scores of each class that has clips, beside its recall in `real`."""
        return {
            classes[label]: ClassSimilarity(
                clips, self._class_f1(label), self.recall(label), real.recall(label)
            )
            for label, clips in enumerate(self.total.sum(axis=1).astype(int).tolist())
            if clips
        }

    def _class_f1(self, label: int) -> Estimate:
        return self._share(
            label, (self.parts[:, label].sum(axis=1) + self.parts[:, :, label].sum(axis=1)) / 2
        )

    def _share(self, label: int, wholes: Floats) -> Estimate:
        """A class's hits over the sum of each unit's `wholes`."""
        parts = np.column_stack([self.parts[:, label, label], wholes])
        sampled = jackknife(self.units.names, parts, lambda sums: divide(sums[..., 0], sums[..., 1]))
        return sampled.share(self.total[label].sum())


def tally(scored: ScoredSet, logits: Floats | None = None) -> Tally:
    """Count the set's predictions, or those that other logits would make for it."""
    return Tally.of(scored.clips, np.arange(len(scored.clips)), scored.logits if logits is None else logits)


def similarity_contenders(scored: ScoredSet) -> list[Contender]:
    """Enter the set's F1 and UAR into the comparisons with the sets that have the same classes."""
    clips, classes = scored.clips, len(scored.clips.classes)
    cases, logits = clips.by_case(np.arange(len(clips)), scored.logits)
    predicted = np.zeros(len(clips), np.intp)
    predicted[cases] = logits.argmax(axis=1)

    def score(statistic: Callable[[Floats], Floats], rows: Rows, units: Units, sample: str) -> Sampled:
        parts = confusion_by(units.of_clip, clips.labels[rows], predicted[rows], classes)
        return jackknife(units.names, parts, statistic, sample).at_least(1 / len(rows))

    measures = {Measure("f1", "F1", limit=1): macro_f1, Measure("uar", "UAR", limit=1): uar}
    return [
        Contender(measure, clips, cases, partial(score, statistic), clips.present.tolist())
        for measure, statistic in measures.items()
    ]


def measure_similarity(scored: ScoredSet, parts: Mapping[str, Rows] | None = None) -> Similarity:
    """Score how well the real prototypes recognise the set. `parts` are rows to score apart as well."""
    own, real = tally(scored), Tally.held_out(scored.held_out, scored.peers)
    return Similarity(
        f1=own.f1(),
        real_f1=real.f1(),
        uar=own.uar(),
        real_uar=real.uar(),
        f1_without_offset=_f1_without_offset(scored),
        per_class=own.per_class(scored.clips.classes, real),
        confusion=own.confusion,
        voice_match=_voice_match(scored),
        by={
            part: Tally.of(scored.clips, rows, scored.logits[rows]).f1()
            for part, rows in (parts or {}).items()
        },
    )


def _f1_without_offset(scored: ScoredSet) -> Estimate:
    """Logits are linear in the embeddings, so the set's mean shift can be taken off the logits."""
    real_labels, classes = scored.real.labels[scored.peers], len(scored.real.classes)
    own = mean_by(scored.clips.labels, scored.logits, classes)
    shifts = own - mean_by(real_labels, scored.held_out.logits[scored.peers], classes)
    shifts = shifts[np.isfinite(shifts).all(axis=1)]
    if len(shifts) < 2:
        return Estimate(None, reason="With one class, an offset cannot be told from a wrong label.")
    return tally(scored, scored.logits - shifts.mean(axis=0)).f1()


def _voice_match(scored: ScoredSet) -> VoiceMatch | None:
    intended, voices = scored.provenance.intended, scored.voices
    rows = np.flatnonzero(intended >= 0)
    if not len(rows) or len(voices.names) < 2:
        return None
    real_rows = np.flatnonzero(np.isin(voices.of_real, intended))
    return VoiceMatch(
        len(rows),
        _rate(scored.clips.units_of(rows), (scored.provenance.identified.speaker == intended)[rows]),
        _rate(scored.real.units_of(real_rows), voices.real_hits[real_rows]),
    )


def _rate(units: Units, hits: np.ndarray) -> Estimate:
    return Tally(units, np.ones(len(hits), dtype=np.intp), hits.astype(np.intp), 2).recall(1)
