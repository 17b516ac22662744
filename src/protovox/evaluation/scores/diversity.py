"""Diversity: how far the candidates lie from the real clips (novelty) and from each other (spread)."""

from dataclasses import dataclass

import numpy as np
import torch

from protovox.evaluation.clipset import Units
from protovox.evaluation.results import ClassDiversity, Diversity
from protovox.evaluation.scored_set import ScoredSet
from protovox.stats.intervals import Sampled, influence
from protovox.stats.scores import Codes, Floats, divide, sum_by


@dataclass(frozen=True)
class _ByClass:
    """A mean for each class as `sums / counts`. Row 0 is the whole sample; row u + 1 lacks unit u."""

    units: np.ndarray
    sums: Floats  # (1 + units, classes)
    counts: Floats

    @property
    def means(self) -> Floats:
        return divide(self.sums, self.counts)


def _leave_out(parts: Floats) -> Floats:
    return parts.sum(axis=0) - np.concatenate([np.zeros_like(parts[:1]), parts])


def _cell_sums(units: Codes, labels: Codes, values: Floats, shape: tuple[int, int]) -> Floats:
    return sum_by(units * shape[1] + labels, values, shape[0] * shape[1]).reshape(*shape, *values.shape[1:])


def _mean_distances(units: Units, labels: Codes, distances: Floats, classes: int) -> _ByClass:
    known = np.isfinite(distances)
    values = np.stack([np.where(known, distances, 0), known], axis=1)
    totals = _leave_out(_cell_sums(units.of_clip, labels, values, (len(units.names), classes)))
    return _ByClass(units.names, totals[..., 0], totals[..., 1])


def _class_variances(units: Units, labels: Codes, embeddings: Floats, classes: int) -> _ByClass:
    """Squared distance to the class mean, with one degree of freedom spent on that mean."""
    sums, counts = np.zeros((2, len(units.names) + 1, classes))
    for label in np.unique(labels):
        own = embeddings[labels == label]
        own = own - own.mean(axis=0)
        members = np.eye(len(units.names), dtype=own.dtype)[units.of_clip[labels == label]].T
        clips, squares = _leave_out(members.sum(axis=1)), _leave_out(members @ np.square(own).sum(axis=1))
        drift = np.square(_leave_out(members @ own)).sum(axis=1) / clips.clip(1)
        sums[:, label], counts[:, label] = (squares - drift).clip(0) * (clips > 1), (clips - 1).clip(0)
    return _ByClass(units.names, sums, counts)


def _ratio(own: _ByClass, real: _ByClass, classes: Codes, power: float) -> Sampled:
    """The set's mean over the real one, with the real classes weighted as in the set."""
    classes = classes[np.isfinite(real.means[0, classes])]
    sums, counts = own.sums[:, classes].sum(axis=1), own.counts[:, classes]
    means = real.means[:, classes]
    means = np.where(np.isfinite(means), means, means[0])
    without_own, without_real = divide(sums, counts @ means[0]), divide(sums[0], means[1:] @ counts[0])
    own_used = (counts[1:] != counts[0]).any(axis=1)
    real_used = (real.counts[1:, classes] != real.counts[0, classes]).any(axis=1)
    samples = {
        "candidates": influence(own.units[own_used], without_own[1:][own_used] ** power),
        "real": influence(real.units[real_used], without_real[real_used] ** power),
    }
    return Sampled(float(without_own[0] ** power), samples)


def measure_diversity(scored: ScoredSet) -> Diversity:
    """Measure novelty and spread, for the set and for each class, as ratios to real speech's."""
    clips, real, peers, classes = scored.clips, scored.real, scored.peers, len(scored.real.classes)
    rows, peer_labels = clips.sample, real.labels[peers]
    (found, held_out), peer_units = scored.distances, real.units_of(peers)
    near = _mean_distances(clips.units_of(rows), clips.labels[rows], found[:, 0], classes)
    real_near = _mean_distances(peer_units, peer_labels, held_out[peers, 0], classes)
    # Scaling by the real clips alone would fit their chance variances, and so inflate the set's spread.
    own, theirs = torch.from_numpy(clips.held.content), real.content[peers]
    scale = (own.var(dim=0, correction=0) + theirs.var(dim=0, correction=0)).sqrt_().clamp_(min=1e-12)
    held = clips.held_rows
    varied = _class_variances(clips.units_of(held), clips.labels[held], own.div_(scale).numpy(), classes)
    real_varied = _class_variances(peer_units, peer_labels, (theirs / scale).numpy(), classes)

    def measure(labels: Codes) -> ClassDiversity:
        novelty = _ratio(near, real_near, labels, power=1)
        labels = labels[np.isfinite(real_near.means[0, labels])]
        weights = near.counts[0, labels]
        raw = [
            divide(np.nansum(side.means[0, labels] * weights), weights.sum()) for side in (near, real_near)
        ]
        distance, real_distance = (float(value) if np.isfinite(value) else None for value in raw)
        spread = _ratio(varied, real_varied, labels, power=0.5)
        return ClassDiversity(novelty.ratio(), spread.ratio(), distance, real_distance)

    per_class = {real.classes[label]: measure(np.array([label])) for label in clips.present if clips.labelled}
    return Diversity(**vars(measure(clips.present)), per_class=per_class)
