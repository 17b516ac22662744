"""Exact t-SNE (van der Maaten and Hinton 2008), for the few hundred points that a page can show.

scikit-learn's takes longer to import than this takes to run.
"""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

_PERPLEXITY = 30
_PHASES = (12, 0.5, 75), (1, 0.8, 225)  # exaggeration, momentum, steps
_BLOCK = 60_000  # pairs at a time: they stay in the cache, and BLAS starts no threads for so few


def tsne(vectors: Matrix, generator: np.random.Generator) -> Matrix:
    """Places in a plane that keep each vector's neighbours near.

    Shapes: (n, dimensions) -> (n, 2).
    """
    n = len(vectors)
    centred = (vectors - vectors.mean(axis=0)).astype(np.float32)
    if n < 2 or not centred.any():
        return np.zeros((n, 2), np.float32)
    centred /= abs(centred).max()
    gram = centred @ centred.T
    affinities = _affinities(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram)
    places = _principal_plane(gram, generator)
    for exaggeration, momentum, steps in _PHASES:
        rate = n / exaggeration / 4
        velocity, gains = np.zeros_like(places), np.ones_like(places)
        for _ in range(steps):
            gradient = _gradient(places, affinities, exaggeration)
            gains = np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8).clip(0.01)
            velocity = momentum * velocity - rate * gains * gradient
            places = places + velocity
            places -= places.mean(axis=0)
    return places


def _affinities(squared_distances: Matrix) -> Matrix:
    """Symmetric neighbour probabilities; each row's Gaussian is bisected to the same perplexity."""
    n = len(squared_distances)
    perplexity = min(_PERPLEXITY, max(1, (n - 1) / 3))
    np.fill_diagonal(squared_distances, np.inf)
    k = min(n - 1, 3 * _PERPLEXITY)  # further neighbours weigh next to nothing
    neighbours = np.argpartition(squared_distances, k - 1, axis=1)[:, :k]
    gaps = np.take_along_axis(squared_distances, neighbours, axis=1).astype(np.float64)
    gaps -= gaps.min(axis=1, keepdims=True)
    gaps /= gaps.mean(axis=1, keepdims=True) + 1e-30
    log_precision = np.zeros((n, 1))
    for step in 8 * 0.5 ** np.arange(16):
        scaled = gaps * np.exp(log_precision)
        weights = np.exp(-scaled.clip(max=30))
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (scaled.clip(max=30) * weights).sum(axis=1, keepdims=True) / total
        log_precision += np.where(entropy > np.log(perplexity), step, -step)
    conditional = np.zeros((n, n), np.float32)
    np.put_along_axis(conditional, neighbours, weights / total, axis=1)
    return (conditional + conditional.T) / (2 * n)


def _principal_plane(gram: Matrix, generator: np.random.Generator) -> Matrix:
    """A small start along the two main directions, by subspace iteration, so that the layout is stable."""
    basis = generator.standard_normal((len(gram), 2), np.float32)
    for _ in range(12):
        basis = np.linalg.qr(gram @ basis)[0]
    return (1e-4 * basis / basis[:, 0].std()).astype(np.float32)


def _gradient(places: Matrix, affinities: Matrix, exaggeration: float) -> Matrix:
    """Of the Kullback-Leibler divergence."""
    n = len(places)
    ones, squares = np.ones((n, 1), np.float32), (places**2).sum(axis=1, keepdims=True)
    left, right = np.hstack([places, ones, squares + 1]), np.vstack([-2 * places.T, squares.T, ones.T])
    pull, push, total = np.empty_like(left), np.empty_like(left), -float(n)
    for first in range(0, n, _BLOCK // n):
        rows = slice(first, first + _BLOCK // n)
        kernel = left[rows] @ right  # 1 + squared distance
        np.reciprocal(kernel, out=kernel)
        total += float(np.einsum("ij->", kernel))
        pull[rows] = (affinities[rows] * kernel) @ left
        push[rows] = np.square(kernel, out=kernel) @ left
    forces = exaggeration * pull - push / total
    return np.asarray(4 * (forces[:, 2:3] * places - forces[:, :2]), np.float32)
