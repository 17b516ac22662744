"""A class's examples become one template, and the template is matched with a recording's frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from protovox.recognition.spotting.dtw import Indices, Values, align

_WORST_FRAMES = 10  # about a syllable
_SHORTEST = 0.35  # of the template's length, for a match
_SURE, _FEWEST_SURE, _MOST_SURE = 0.36, 3, 5  # the score and the numbers of matches that become examples
_FEEDBACK_DISCOUNT = 0.95  # those raise the scores of the recording's other words too
_OVERLAP = 1 / 3  # of the shorter of two matches, beyond which only the better one is kept


@dataclass(frozen=True)
class Background:
    """The moments of frames of speech in general, by which frames are standardised before comparing."""

    count: float
    sums: NDArray[np.float64]  # (2, width): of the frames, and of their squares

    @classmethod
    def of(cls, frames: Values) -> "Background":
        """Sum up frames of shape (frames, width)."""
        return cls(len(frames), np.array([frames.sum(0), np.einsum("ij,ij->j", frames, frames)], float))

    def __add__(self, other: "Background") -> "Background":
        return Background(self.count + other.count, self.sums + other.sums)

    def weighing(self, count: float) -> "Background":
        """Return the same moments, as if they came from this many frames."""
        return Background(count, self.sums * (count / self.count))

    def standardised(self, frames: Values) -> Values:
        """Standardise each dimension, and scale each frame to length 1 so that products are cosines."""
        mean, square = self.sums / self.count
        scaled = frames - mean.astype(np.float32)
        scaled *= (np.maximum(square - mean**2, 1e-6) ** -0.5).astype(np.float32)
        scaled *= (np.einsum("...i,...i->...", scaled, scaled)[..., None] + 1e-12) ** -0.5
        return scaled


def aligned(examples: Sequence[Values], background: Background) -> Values:
    """Warp the examples to their common course, which starts as that of the example of median length.

    Shapes: each (frames, width) -> (examples, template frames, width).
    """
    scaled = [background.standardised(example) for example in examples]
    average = sorted(scaled, key=len)[len(scaled) // 2]
    for _ in range(2):
        found = [align(average @ example.T) for example in scaled]
        paths = [each.paths(each.means.argmax(0, keepdims=True))[:, 0] for each in found]
        average = np.mean([example[path] for example, path in zip(scaled, paths, strict=True)], axis=0)
    return np.stack([example[path] for example, path in zip(examples, paths, strict=True)])


def matches(examples: Values, frames: Values, least: float) -> tuple[Indices, Indices, Values]:
    """Return the first frame, the end and the score of each local best match that scores `least` or more.

    Where the examples have several sure matches, the best of those join them for a second pass, which then
    knows the recording's voices and channel. This is pseudo-relevance feedback.

    Shapes: (examples, template frames, width) and (frames, width), both standardised.
    """
    paths, scores = _match(examples, frames, min(least, _SURE))
    sure = np.flatnonzero(scores >= _SURE)
    sure = sure[best_apart(paths[0, sure], paths[-1, sure] + 1, scores[sure])]
    if len(sure) >= _FEWEST_SURE:
        examples = np.concatenate([examples, frames[paths[:, sure[:_MOST_SURE]].T]])
        paths, scores = _match(examples, frames, least)
        scores *= _FEEDBACK_DISCOUNT
    kept = scores >= least
    return paths[0, kept], paths[-1, kept] + 1, scores[kept]


def _match(examples: Values, frames: Values, least: float) -> tuple[Indices, Values]:
    """The paths of the local best matches of the examples' average, and their scores.

    The more the examples differ, the shorter their average. Dividing by the root of its length keeps the
    scores of other words level, so that one threshold serves any number of examples. A score lies halfway
    between the path's mean similarity and that of its worst 0.2 s, so that a phrase does not match another
    one that shares most of its words.
    """
    template = examples.mean(axis=0)
    template /= np.sqrt(np.linalg.norm(template, axis=1).mean() + 1e-12)
    similarities = template @ frames.T
    found = align(similarities)
    ends = np.flatnonzero((found.means >= least) & (found.means == maximum_filter1d(found.means, 5)))
    paths, span = found.paths(ends), min(_WORST_FRAMES, len(template))
    sums = np.pad(np.take_along_axis(similarities, paths, 1), ((1, 0), (0, 0))).cumsum(axis=0)
    worst = np.minimum(found.means[ends], (sums[span:] - sums[:-span]).min(axis=0) / span)
    kept = ends + 1 - paths[0] >= _SHORTEST * len(template)
    return paths[:, kept], ((found.means[ends] + worst) / 2)[kept]


def best_apart(starts: Indices, ends: Indices, scores: Values) -> list[int]:
    """Return the matches that remain when each, from the best down, displaces those that it overlaps."""
    owners, kept = np.full(ends.max(initial=0), -1, np.int32), []  # the match that holds each frame
    for match in np.argsort(-scores, kind="stable").tolist():
        held = owners[starts[match] : ends[match]]
        rivals, shared = np.unique(held[held >= 0], return_counts=True)
        if (shared <= _OVERLAP * np.minimum(ends[rivals] - starts[rivals], len(held))).all():
            held[held < 0] = match
            kept.append(match)
    return kept
