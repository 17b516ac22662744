"""Signs in a clip's embedding that it is unlike a model's examples."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Head
from protovox.fewshot.held_out import HeldOut
from protovox.stats.scores import Floats

CLEAN_BELOW, DEGRADED_ABOVE = 0.5, 0.7  # of the way from the examples to their degraded copies
_MOST_ROWS, _LEAST_COPIES, _RIDGE = 500, 12, 0.5
_FAR_QUANTILE, _FAR_MARGIN = 0.95, 1.1


@dataclass(frozen=True)
class Degradation:
    """A ridge regression that gives 0 to the examples and 1 to their degraded copies."""

    weights: Tensor  # (dimensions,)
    offset: Tensor

    @classmethod
    def fit(cls, examples: Examples) -> "Degradation | None":
        """Fit it to a sample of the copies and to their clips, or return None if there are too few."""
        degraded = examples.degraded
        if degraded is None or len(degraded.rows) < _LEAST_COPIES:
            return None
        copies = np.random.default_rng(0).permutation(len(degraded.rows))[:_MOST_ROWS]
        owners = degraded.rows[copies]
        clips = examples.embeddings[np.unique(owners)]
        rows = torch.cat([clips, examples.embeddings[owners] + degraded.changes[copies].flatten(1)])
        targets, centre = (torch.arange(len(rows)) >= len(clips)).float(), rows.mean(0)
        gram = rows.sub_(centre) @ rows.T
        gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + 1e-20)
        weights = rows.T @ torch.linalg.solve(gram, targets - targets.mean())
        return cls(weights, targets.mean() - centre @ weights)

    def __call__(self, blocks: Tensor) -> Floats:
        """Score each clip. Shapes: (clips, blocks, width) -> (clips,)."""
        return (blocks.flatten(1) @ self.weights + self.offset).numpy()


def far_from_prototypes(held: HeldOut, likeness: Floats) -> np.ndarray:
    """Tell which clips lie clearly further from their prototype than nearly all held-out clips did."""
    if not len(held):
        return np.zeros(len(likeness), bool)
    return -likeness[:, 1] > _FAR_MARGIN * np.quantile(-held.likeness[:, 1], _FAR_QUANTILE)


def near_examples(head: Head, blocks: Tensor) -> np.ndarray:
    """Tell which clips are as near to some example as the examples are to each other on average."""
    examples = head.embeddings(head.examples.sample(2 * _MOST_ROWS, np.random.default_rng(0)).blocks)
    centre = examples.mean(0)
    apart = torch.cdist(examples.sub_(centre), examples).sum() / (len(examples) * (len(examples) - 1))
    return (torch.cdist(head.embeddings(blocks) - centre, examples).amin(1) <= apart).numpy()
