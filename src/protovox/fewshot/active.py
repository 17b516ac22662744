"""Active learning: which unlabelled clips a prototype classifier would gain most from.

The classifier is nearly a ridge regression on the embeddings. Each clip is chosen greedily for how much its
label would reduce such a regression's predictive variance over all the unlabelled clips, which is
transductive experimental design. That needs no labels, and it avoids both outliers
and clips like those chosen before. A model adds a preference for close calls and for its small classes.
"""

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.stats.scores import Floats

_NOISE = 0.3  # the regression's ridge, where an embedding has a squared length of 1 on average
_TYPICAL = 1.5  # the power of a clip's own variance that its gain is divided by; above 1, outliers count less
_DOUBT = 0.5  # a clip with the median margin counts e^-0.5 times as much as a tie
_SHARPNESS = 1.5  # the median margin, in log odds, when the clips' likely classes are counted


def most_informative(
    pool: Tensor, labelled: Tensor, count: int, logits: Floats | None = None, sizes: Floats | None = None
) -> Rows:
    """Choose up to `count` rows of the pool, the best first.

    `logits` are a model's for the pool, and `sizes` the numbers of its examples of each class.
    Shapes: (pool, dimensions), (labelled, dimensions), (pool, classes), (classes,) -> (count,).
    """
    covariance = _posterior(pool, labelled)
    doubt, beliefs = np.ones(len(pool)), np.ones((len(pool), 1))
    counts: Floats = np.ones(1)
    if logits is not None and sizes is not None:
        margins = np.diff(np.sort(logits)[:, -2:])[:, 0]
        usual = np.median(margins) + 1e-12
        doubt, beliefs = np.exp(-_DOUBT * margins / usual), softmax(_SHARPNESS * logits / usual, 1)
        counts = sizes + 0.5
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        variances = covariance.diagonal() + _NOISE
        gains = (covariance.square().sum(1) / variances**_TYPICAL).numpy() * doubt * (beliefs @ (1 / counts))
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        covariance.addr_(covariance[best].clone(), covariance[best] / variances[best], alpha=-1)
        counts = counts + beliefs[best]
    return np.array(chosen, dtype=np.intp)


def _posterior(pool: Tensor, labelled: Tensor) -> Tensor:
    """The covariance of the regression's answers for the pool, once it has seen the labelled clips."""
    rows = torch.cat([pool, labelled])
    rows = rows.sub_(rows.mean(0)).div_(rows.square().sum(1).mean().sqrt() + 1e-20)
    pool, labelled = rows[: len(pool)], rows[len(pool) :]
    cross = labelled @ pool.T
    system = labelled @ labelled.T + _NOISE * torch.eye(len(labelled))
    return pool @ pool.T - cross.T @ torch.linalg.solve(system, cross)
