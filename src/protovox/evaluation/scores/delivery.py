"""The prosody of some clips of one corpus: its overall levels, and each class's offsets from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from protovox.audio.prosody import ClipProsody
from protovox.corpus.embeddings import MOST_HELD, Rows
from protovox.evaluation.clipset import ClipSet
from protovox.stats.effects import class_effects, is_linked
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import Floats, divide, encode, sum_by

PITCH, RANGE, LOUDNESS, RATE, PAUSES = MEASURES = range(len(ClipProsody._fields))

_MOST_CLASSES = 30  # with more, they are words or speakers, and the set is described as a whole
_IN_LOGS = (PITCH, RANGE, RATE)  # so that their means are geometric, and a few octave errors count little
_LEAST_RANGE_ST = 0.1  # under the logarithm
_NORMALISED_DB = 1.5  # if nine in ten clips have their peaks or levels within it, those were set
_LEAST_FOR_NORMALISED = 8  # clips


@dataclass(frozen=True, eq=False)
class Delivery:
    """How a corpus's clips are spoken. Each list has an entry for each of the `MEASURES`."""

    levels: list[Sampled]  # the mean of the classes' means, as a logarithm for pitch, range and rate
    offsets: list[dict[int, Sampled]]  # by class; the pitch's in semitones, and the rate's as a logarithm
    within_speakers: bool  # whether the offsets are from each speaker's own average, or from the corpus's
    normalised: bool  # whether the clips were all brought to one peak or one level
    seconds: float  # of speech, in the median clip
    voices: int

    @classmethod
    def of(cls, clips: ClipSet, rows: Rows, measured: np.ndarray, role: str) -> "Delivery":
        """Describe these rows. For each measure, only the classes that are `measured` get an offset."""
        if len(rows) > MOST_HELD:
            rows = np.sort(clips.rng().permutation(rows)[:MOST_HELD])
        values, units = clip_values(clips)[rows].astype(float), clips.units_of(rows)
        labels = clips.labels[rows] if len(measured) else np.zeros_like(rows)
        # Groups of like voices will not do here: an angry clip may be grouped apart for being angry.
        speakers = encode(clips.corpus.column("speaker")[rows])
        within = bool(clips.named_speakers) and is_linked(labels, speakers)
        contours, levels, offsets = values.copy(), [], []
        contours[:, PITCH], contours[:, RATE] = 12 * np.log2(values[:, PITCH]), np.log(values[:, RATE])
        values[:, _IN_LOGS] = np.log(values[:, _IN_LOGS].clip(_LEAST_RANGE_ST))
        for measure in MEASURES:
            used = np.isfinite(values[:, measure])
            parts = np.eye(len(set(labels)))[encode(labels), :, None] * used[:, None, None]
            parts = parts * np.column_stack([np.nan_to_num(values[:, measure]), used])[:, None]
            levels.append(jackknife(units.names, sum_by(units.of_clip, parts), _mean_of_classes, role))
            used &= measured[labels, measure] if len(measured) else False
            design = labels[used], speakers[used] * within, units.of_clip[used]
            offsets.append(class_effects(contours[used, measure], *design, role))
        peaks_db = 20 * np.log10(clips.signal_stat("peak")[rows].clip(1e-9))
        normalised = _is_constant(peaks_db) or _is_constant(values[:, LOUDNESS])
        seconds = float(np.median(clips.signal_stat("speech_seconds")[rows]))
        return cls(levels, offsets, within, normalised, seconds, len(set(clips.speakers[rows])))

    def level(self, measure: int) -> Estimate:
        """Return a measure's overall level, in the unit of its column of `clips.csv`."""
        estimate = self.levels[measure].estimate()
        if measure == PAUSES:
            return _mapped(estimate, lambda share: np.clip(share, 0, 1))
        return _mapped(estimate, np.exp) if measure in _IN_LOGS else estimate

    def offset(self, measure: int, label: int) -> Estimate:
        """Return a class's offset from the average of the classes. That of the rate is in percent."""
        if label not in self.offsets[measure]:
            return Estimate(None, reason="Too few clips have it, as for whispers, or audio is lacking.")
        estimate = self.offsets[measure][label].estimate()
        return _mapped(estimate, lambda log: 100 * np.expm1(log)) if measure == RATE else estimate


def clip_values(clips: ClipSet) -> Floats:
    """Return each clip's `ClipProsody` as a row, which is all NaN where prosody was not measured."""
    return np.full((len(clips), len(MEASURES)), np.nan) if clips.prosody is None else clips.prosody


def measured_classes(clips: ClipSet, real: ClipSet, peers: Rows) -> np.ndarray:
    """Tell, as (classes, measures), what both corpora have, so that their offsets are from like averages.

    The result is empty where the set is to be described only as a whole.
    """
    if not 2 <= len(clips.present) <= _MOST_CLASSES:
        return np.empty((0, len(MEASURES)), bool)
    own = sum_by(clips.labels, np.isfinite(clip_values(clips)).astype(float), len(clips.classes)) > 0
    theirs = sum_by(real.labels[peers], np.isfinite(clip_values(real)[peers]).astype(float), len(own)) > 0
    return own if real.prosody is None else own & theirs


def _mean_of_classes(sums: Floats) -> Floats:
    """Shapes: (..., classes, the sum and the count) -> (...)."""
    means = divide(sums[..., 0], sums[..., 1])
    return divide(np.nansum(means, axis=-1), np.isfinite(means).sum(axis=-1))


def _is_constant(decibels: Floats) -> bool:
    known = decibels[np.isfinite(decibels)]
    return len(known) >= _LEAST_FOR_NORMALISED and bool(
        np.ptp(np.quantile(known, [0.05, 0.95])) < _NORMALISED_DB
    )


def _mapped(estimate: Estimate, convert: Callable[[float], float]) -> Estimate:
    value, low, high = (
        None if end is None else float(convert(end)) for end in (estimate.value, estimate.low, estimate.high)
    )
    return Estimate(value, low, high, estimate.reason)
