"""Ridge regression on speakers' mean embeddings, with its layers and penalty chosen by cross-validation.

Every step is linear in the labels, so a thousand permutations of them are fitted, choices included, at once.
"""

from dataclasses import dataclass

import numpy as np

from protovox.clinical.targets import Speakers
from protovox.stats.scores import Codes, Floats, encode

_PENALTIES = (0.03, 0.3, 3.0)  # times the mean squared length of a speaker's embedding
_MOST_TO_TRY_LAYERS = 200  # speakers; with more, all layers are used together, which saves time


@dataclass(frozen=True)
class Ridge:
    """Fits to several versions of the targets. A score is a prediction minus the training speakers' mean."""

    centre: Floats  # (layers, width)
    scale: Floats
    standard: Floats  # (speakers, layers, width)
    layers: Floats  # (versions, layers): 1 for those chosen
    duals: Floats  # (speakers, versions, targets)
    scores: Floats  # the same shape: of each training speaker while held out
    errors: Floats  # the same shape: their targets less their held-out predictions

    @classmethod
    def fit(cls, speakers: Speakers, targets: Floats) -> "Ridge":
        """Fit each version with its best layers and penalty. `targets` is (speakers, versions, targets)."""
        centre = speakers.means.mean(axis=0)
        scale = np.sqrt(speakers.means.var(axis=0) + speakers.variances.mean(axis=0))
        scale[scale <= 1e-6 * abs(centre) + 1e-20] = 1
        standard = (speakers.means - centre) / scale
        kernels, count = _products(standard, standard), standard.shape[1]
        groups = encode(speakers.groups) if len(set(speakers.groups)) >= 3 else np.arange(len(speakers))
        apart = groups[:, None] != groups
        flat = targets.reshape(len(speakers), -1)
        others = (apart / apart.sum(axis=1, keepdims=True) @ flat).reshape(targets.shape)
        single = list(np.eye(count)) if count > 1 and len(speakers) <= _MOST_TO_TRY_LAYERS else []
        least = np.full(targets.shape[1], np.inf)
        layers, duals, errors = np.zeros((len(least), count)), *np.zeros((2, *targets.shape))
        for used in (np.ones(count), *single):
            for penalty in _PENALTIES:
                dual, error = _solve(np.tensordot(used, kernels, 1), penalty, flat, groups)
                dual, error = dual.reshape(targets.shape), error.reshape(targets.shape)
                loss = np.square(error).sum(axis=(0, 2))
                best = loss < least
                least[best], layers[best] = loss[best], used
                duals[:, best], errors[:, best] = dual[:, best], error[:, best]
        return cls(centre, scale, standard, layers, duals, targets - errors - others, errors)

    def score(self, means: Floats) -> Floats:
        """Score new speakers. Shapes: (rows, layers, width) -> (rows, versions, targets)."""
        kernels = _products((means - self.centre) / self.scale, self.standard)
        return np.einsum("lrvt,vl->rvt", np.tensordot(kernels, self.duals, 1), self.layers)

    def weights(self) -> Floats:
        """Return the first version's weights for centred embeddings. Shape: (layers, width, targets)."""
        weights = np.tensordot(self.standard, self.duals[:, 0], (0, 0))
        return weights * (self.layers[0, :, None] / self.scale)[..., None]


def _products(first: Floats, second: Floats) -> Floats:
    """Inner products within each layer. Shape: (layers, rows of the first, rows of the second)."""
    return first.transpose(1, 0, 2) @ second.transpose(1, 2, 0)


def _solve(kernel: Floats, penalty: float, targets: Floats, groups: Codes) -> tuple[Floats, Floats]:
    """Dual weights with a free intercept, and each group's errors had it been left out, in closed form."""
    inverse = np.linalg.inv(kernel + (penalty * kernel.trace() / len(kernel) + 1e-12) * np.eye(len(kernel)))
    sums = inverse.sum(axis=1)
    inverse -= np.outer(sums, sums) / sums.sum()
    duals = inverse @ targets
    errors = duals / inverse.diagonal()[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = groups == group
        errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], duals[rows])
    return duals, errors
