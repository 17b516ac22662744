"""Where an evaluation's clips and prototypes lie on the page's map."""

from dataclasses import dataclass

import numpy as np

from protovox.evaluation.report.examples import Row, ScoredCorpus
from protovox.evaluation.results import Assessment
from protovox.html.charts import colour
from protovox.html.tsne import tsne

MOST_POINTS = 720
WIDTH, HEIGHT, _MARGIN = 1000, 600, 28
_ANCHORS = 10


@dataclass(frozen=True)
class ClipMap:
    """The places of a sample of the clips, and of the prototypes."""

    points: list[list[Row]]  # for each corpus; each row also has `x` and `y`
    prototypes: list[tuple[str, float, float, str]]  # class, x, y, colour
    drawn: int


def clip_map(assessment: Assessment, corpora: list[ScoredCorpus]) -> ClipMap:
    """Lay out by t-SNE the clips, or a seeded sample that takes from each class in turn."""
    generator = np.random.default_rng(assessment.settings.get("seed", 0))
    quotas = _quotas(np.array([len(part.corpus) for part in corpora]))
    samples = [
        np.sort(part.by_turns(generator.permutation(len(part.corpus)))[:quota])
        for part, quota in zip(corpora, quotas, strict=True)
    ]
    rows = np.concatenate([part.first + sample for part, sample in zip(corpora, samples, strict=True)])
    vectors = assessment.coordinates[rows]
    places = _fitted(tsne(vectors, generator))

    # A class mean is closer to every clip than clips are to each other. Laid out with them, it would pull its
    # class together and flatter it, so it is placed afterwards, among the real clips nearest to it.
    real, prototypes = vectors[: len(samples[0])], []
    labels = corpora[0].corpus.labels[samples[0]]
    for index, (name, prototype) in enumerate(zip(assessment.classes, assessment.prototypes, strict=True)):
        own = np.flatnonzero(labels == name)
        if len(own):
            nearest = own[np.argsort(((real[own] - prototype) ** 2).sum(axis=1))[:_ANCHORS]]
            x, y = np.median(places[nearest], axis=0).round(1).tolist()
            prototypes.append((name, x, y, colour(index)))

    positions = iter(places.round(1).tolist())
    points = [
        [row | dict(zip("xy", next(positions), strict=True)) for row in part.rows(sample)]
        for part, sample in zip(corpora, samples, strict=True)
    ]
    return ClipMap(points, prototypes, len(rows))


def _quotas(sizes: np.ndarray) -> np.ndarray:
    """Equal shares of the points, two for the real corpus; what a small set leaves goes to the others."""
    weights, quotas = np.r_[2, np.ones(len(sizes) - 1)], np.zeros(len(sizes), int)
    order = np.argsort(sizes / weights, stable=True)
    for done, index in enumerate(order):
        share = (MOST_POINTS - quotas.sum()) * weights[index] / weights[order[done:]].sum()
        quotas[index] = min(sizes[index], int(share))
    return quotas


def _fitted(places: np.ndarray) -> np.ndarray:
    """Turned so that the long side lies across, and stretched to the frame."""
    places = places.astype(float) - places.mean(axis=0)
    places = places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]
    low, high = places.min(axis=0), places.max(axis=0)
    frame = np.array([WIDTH, HEIGHT])
    return frame / 2 + (places - (low + high) / 2) / np.maximum(high - low, 1e-9) * (frame - 2 * _MARGIN)
