"""Similarity: are the candidates recognised as their labels by prototypes of the real clips?"""

from collections.abc import Mapping

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.clipset import ClipSet, Units
from protovox.evaluation.known_voices import KnownVoices
from protovox.evaluation.reference import Yardstick
from protovox.evaluation.results import ClassSimilarity, Confusion, Similarity, VoiceMatch
from protovox.evaluation.scored import Scored
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import (
    Codes,
    Floats,
    confusion_by,
    divide,
    macro_f1,
    mean_by,
)


class Tally:
    """Predictions counted for each unit, from which every classification score and its interval follows."""

    def __init__(self, units: Units, labels: Codes, predicted: Codes, classes: int) -> None:
        self.units = units
        self.parts = confusion_by(units.of_clip, labels, predicted, classes)
        self.total = self.parts.sum(axis=0)

    @classmethod
    def of(cls, clips: ClipSet, rows: Rows, logits: Floats) -> "Tally":
        rows, logits = clips.judged(rows, logits)
        return cls(clips.units_of(rows), clips.labels[rows], logits.argmax(axis=1), len(clips.classes))

    @classmethod
    def held_out(cls, yardstick: Yardstick, rows: Rows) -> "Tally":
        return cls.of(yardstick.real, rows, yardstick.logits[rows])

    @property
    def confusion(self) -> Confusion:
        return self.total.astype(int).tolist()

    def sampled_f1(self, sample: str = "speakers") -> Sampled:
        return jackknife(self.units.names, self.parts, macro_f1, sample)

    def f1(self) -> Estimate:
        return self.sampled_f1().share(self.total.sum())

    def recall(self, label: int) -> Estimate:
        return self._share(label, self.parts[:, label].sum(axis=1))

    def per_class(self, classes: list[str], real: "Tally") -> dict[str, ClassSimilarity]:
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


def tally(scored: Scored, logits: Floats | None = None) -> Tally:
    return Tally.of(scored.clips, np.arange(len(scored.clips)), scored.logits if logits is None else logits)


def sampled_f1(scored: Scored) -> Sampled:
    """For comparisons: sets are paired by the speakers or sentences that they name, and else independent."""
    clips, own = scored.clips, tally(scored)
    named = clips.units.kind == "sentence" or (clips.units.kind == "speaker" and clips.named_speakers)
    sample = repr(clips.units.names.tolist()) if named else f"clips of {clips.corpus.name}"
    return own.sampled_f1(sample).at_least(1 / own.total.sum())


def measure_similarity(
    scored: Scored, voices: KnownVoices, parts: Mapping[str, Rows] | None = None
) -> Similarity:
    """`parts` are rows of the set to score apart."""
    own, real = tally(scored), Tally.held_out(scored.yardstick, scored.peers)
    return Similarity(
        f1=own.f1(),
        real_f1=real.f1(),
        f1_without_offset=_f1_without_offset(scored),
        per_class=own.per_class(scored.clips.classes, real),
        confusion=own.confusion,
        voice_match=_voice_match(scored, voices),
        by={
            part: Tally.of(scored.clips, rows, scored.logits[rows]).f1()
            for part, rows in (parts or {}).items()
        },
    )


def _f1_without_offset(scored: Scored) -> Estimate:
    """Logits are linear in the vectors, so the set's mean shift can be taken off the logits."""
    real_labels, classes = scored.real.labels[scored.peers], len(scored.real.classes)
    own = mean_by(scored.clips.labels, scored.logits, classes)
    shifts = own - mean_by(real_labels, scored.yardstick.logits[scored.peers], classes)
    shifts = shifts[np.isfinite(shifts).all(axis=1)]
    if len(shifts) < 2:
        return Estimate(None, reason="With one class, an offset cannot be told from a wrong label.")
    return tally(scored, scored.logits - shifts.mean(axis=0)).f1()


def _voice_match(scored: Scored, voices: KnownVoices) -> VoiceMatch | None:
    intended = scored.origins.intended
    rows = np.flatnonzero(intended >= 0)
    if not len(rows) or len(voices.names) < 2:
        return None
    real_rows = np.flatnonzero(np.isin(voices.of_real, intended))
    real_hits = voices.held_out[0].argmax(axis=1) == voices.of_real
    return VoiceMatch(
        len(rows),
        _rate(scored.clips.units_of(rows), (scored.origins.heard.speaker == intended)[rows]),
        _rate(scored.real.units_of(real_rows), real_hits[real_rows]),
    )


def _rate(units: Units, hits: np.ndarray) -> Estimate:
    return Tally(units, np.ones(len(hits), dtype=np.intp), hits.astype(np.intp), 2).recall(1)
