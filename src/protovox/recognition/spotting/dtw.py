"""Subsequence dynamic time warping (DTW): a short template against every part of a long sequence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float32]
Indices = NDArray[np.intp]

WARP_COST = np.float32(0.05)  # of a step off the diagonal, in units of similarity


@dataclass(frozen=True)
class Alignments:
    """The best path that ends at each frame of the sequence. A path may start anywhere."""

    means: Values  # (frames,): the path's similarity, less the cost of warping, for each template frame
    steps: NDArray[np.int8]  # (template frames, frames): how far the best path advanced to get there

    def paths(self, ends: Indices) -> Indices:
        """Return the frame that each template frame is matched with. Shape: (template frames, ends)."""
        paths = np.empty((len(self.steps), len(ends)), np.intp)
        paths[-1] = ends
        for row in range(len(paths) - 1, 0, -1):
            paths[row - 1] = paths[row] - self.steps[row, paths[row]]
        return paths


def align(similarities: Values) -> Alignments:
    """Find the best paths through a matrix of shape (template frames, frames).

    With each template frame, a path stays on its frame or advances by one or two. After a step of two, the
    template frame counts its mean similarity with both. No cell then depends on its own row, so a whole row
    is computed at once, and all paths have the same number of terms.
    """
    steps = np.zeros(similarities.shape, np.int8)
    totals = similarities[0]
    for row, step in zip(similarities[1:], steps[1:], strict=True):
        best = totals - WARP_COST
        np.greater(totals[:-1], best[1:], out=step[1:].view(bool))
        np.maximum(totals[:-1], best[1:], out=best[1:])
        skipping = totals[:-2] + (row[1:-1] - row[2:]) / 2 - WARP_COST
        np.maximum(step[2:], 2 * (skipping > best[2:]).view(np.int8), out=step[2:])
        np.maximum(skipping, best[2:], out=best[2:])
        totals = best + row
    return Alignments(totals / np.float32(len(similarities)), steps)
