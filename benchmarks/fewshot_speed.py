"""10,000 prototypical episodes on cached vectors, against a plain loop that does one at a time.

    python benchmarks/fewshot_speed.py PATH/TO/emodb

Both sides draw their episodes, with support and query speakers apart, and classify them. The loop is also run
on our episodes, to show that the answers agree.
"""

import sys
import time

import numpy as np
import torch

import protovox
from protovox.fewshot.episodes import Shape
from protovox.fewshot.examples import Examples
from protovox.fewshot.solvers import PrototypeSolver
from protovox.stats.scores import encode

EPISODES, SHOTS, QUERIES = 10_000, 5, 5


def classify(support, query, distance):
    """Shapes: (ways, shots, dimensions), (queries, dimensions) -> (queries,)."""
    means = support.mean(1)
    if distance == "euclidean":
        return torch.cdist(query, means).argmin(1)
    residuals = (support - means[:, None]).flatten(0, 1)
    points = support.flatten(0, 1)
    centre = points.mean(0)
    ridge = len(points) * (points - centre).square().mean()
    system = residuals @ residuals.T + ridge * torch.eye(len(points))
    means = means - centre
    directions = means - torch.linalg.solve(system, residuals @ means.T).T @ residuals
    return (2 * (query - centre) @ directions.T - (means * directions).sum(1)).argmax(1)


def plain_loop(vectors, labels, speakers, distance, random):
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for _ in range(EPISODES):
        asked = random.permutation(speakers.max() + 1)[speakers] < 3
        support = np.stack([random.permutation(rows[~asked[rows]])[:SHOTS] for rows in members])
        query = np.concatenate([random.permutation(rows[asked[rows]])[:QUERIES] for rows in members])
        classify(vectors[support], vectors[query], distance)


embedded = protovox.embed(sys.argv[1])
blocks = torch.from_numpy(embedded.embedding.values)
labels, speakers = (encode(embedded.corpus.column(name)) for name in ("label", "speaker"))
examples = Examples(blocks, blocks.unsqueeze(1)[:, :0], labels, speakers, labels.max() + 1, 0 * labels)
for distance in ("euclidean", "mahalanobis"):
    start = time.perf_counter()
    episodes = examples.sampler().draw(Shape(None, SHOTS, QUERIES), EPISODES, np.random.default_rng(0))
    ours = PrototypeSolver(examples, [episodes])(episodes, distance)
    middle = time.perf_counter()
    plain_loop(examples.vectors, labels, speakers, distance, np.random.default_rng(0))
    fast, slow = middle - start, time.perf_counter() - middle
    pairs = zip(episodes.support[:300], episodes.query[:300], strict=True)
    theirs = [
        classify(examples.vectors[support], examples.vectors[query.ravel()], distance)
        for support, query in pairs
    ]
    agreed = np.mean(np.ravel(theirs) == ours[:300].ravel())
    print(
        f"{distance}: {fast:.2f} s against {slow:.2f} s, {slow / fast:.1f} times faster; {agreed:.2%} of "
        "answers agree"
    )
