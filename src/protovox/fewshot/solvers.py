"""Many episodes at once. A solver gives the way that it chooses for each query: (episodes, ways, queries)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.encoders.dense import row_products
from protovox.encoders.hardware import side_by_side
from protovox.fewshot.episodes import Episodes
from protovox.fewshot.examples import Examples
from protovox.fewshot.network import Network
from protovox.fewshot.prototypes import Distance, Prototypes, fit_scaling, logits_from_products
from protovox.fewshot.training import episode_task

_MOST_ROWS = 12_000  # whose inner products are kept: 0.6 GB
_NUMBERS = 2**21  # gathered at once
_MOST_EPISODES = 200  # in one part, so that each core gets some


class PrototypeSolver:
    """Classifies queries with the prototypes of each episode's support alone.

    Where the `planned` episodes overlap enough, all inner products are computed once. An episode then costs a
    few small matrices, however long the embeddings are.
    """

    def __init__(self, examples: Examples, planned: Sequence[Episodes], standardise: bool = False) -> None:
        self.examples, self.standardise = examples, standardise
        self.variants = examples.changes.shape[1]
        rows = len(examples) * (1 + self.variants)
        # Gathering an embedding costs about as much as a hundred inner products.
        sizes = [
            (len(each), each.support[0].size * (1 + self.variants), each.query[0].size) for each in planned
        ]
        direct = sum(count * (support**2 / 2 + 100 * (support + query)) for count, support, query in sizes)
        self.products: Tensor | None = None
        if not standardise and rows <= _MOST_ROWS and rows**2 < direct:
            embeddings = examples.embeddings
            stacked = torch.cat([embeddings - embeddings.mean(0), examples.variation.flatten(0, 1)])
            self.products = row_products(stacked, stacked)

    def solve(self, distance: Distance, unlabelled: int, episodes: Episodes) -> Rows:
        """Choose each query's way. The last shots of each class are `unlabelled`, and so ignored."""
        episodes = replace(episodes, support=episodes.support[:, :, : episodes.support.shape[2] - unlabelled])
        support = episodes.support[0].size * (1 + self.variants)
        width = self.examples.embeddings.shape[1]
        width = support if self.products is not None else min(support, width)
        size = max(1, _NUMBERS // (width * (support + episodes.query[0].size)))
        parts = [(part,) for part in episodes.chunks(min(size, _MOST_EPISODES))]
        chosen = side_by_side(lambda part: self.logits(part, distance).argmax(-1), parts, len(parts) > 1)
        return torch.cat(chosen).view(episodes.query.shape).numpy()

    def logits(self, episodes: Episodes, distance: Distance) -> Tensor:
        """Score each query. Shape: (episodes, ways * queries, ways)."""
        _, ways, shots = episodes.support.shape
        support = torch.from_numpy(episodes.support).flatten(1)
        query = torch.from_numpy(episodes.query).flatten(1).clamp(min=0)
        members = torch.eye(ways).repeat_interleave(shots, 0)
        embeddings = self.examples.embeddings
        if self.products is None and support.shape[1] * (1 + self.variants) < embeddings.shape[1]:
            own = zip(*map(partial(self._own_products, distance), support, query), strict=True)
            inner, cross, lengths = map(torch.stack, own)
            return logits_from_products(inner, cross, members, distance, 1 / embeddings.shape[1], lengths)
        if self.products is None:
            known, asked = embeddings[support], embeddings[query]
            if self.standardise:
                scale = fit_scaling(known)[1]
                known, asked = known / scale, asked / scale
            variation = self.examples.variation[support] if distance == "mahalanobis" else None
            return Prototypes.fit(known, members, distance, variation=variation).logits(asked)
        if distance == "mahalanobis":
            changes = len(embeddings) + support.unsqueeze(2) * self.variants + torch.arange(self.variants)
            support = torch.cat([support, changes.flatten(1)], 1)
        rows = torch.cat([support, query], 1)
        gathered = self.products.take(rows.unsqueeze(2) * len(self.products) + support.unsqueeze(1))
        inner, cross = gathered.split([support.shape[1], query.shape[1]], 1)
        lengths = self.products.diagonal()[query]
        return logits_from_products(inner, cross, members, distance, 1 / embeddings.shape[1], lengths)

    def _own_products(self, distance: Distance, support: Tensor, query: Tensor) -> tuple[Tensor, ...]:
        """One episode's inner products. Its embeddings are read once, and then stay in the CPU's cache."""
        known, asked = (self.examples.embeddings.index_select(0, rows) for rows in (support, query))
        centre, scale = fit_scaling(known) if self.standardise else (known.mean(0), None)
        for rows in (known, asked):
            rows -= centre
            if scale is not None:
                rows /= scale
        if distance == "mahalanobis" and self.variants:
            known = torch.cat([known, self.examples.variation[support].flatten(0, 1)])
        return known @ known.T, asked @ known.T, torch.linalg.vector_norm(asked, dim=1).square_()


def solve_with_network(network: Network, points: Tensor, unlabelled: int, episodes: Episodes) -> Rows:
    """Choose each query's way. `points` are all clips as the network embeds them."""
    chosen = []
    for part in episodes.chunks(max(1, 400 // episodes.support[0].size)):
        task, _ = episode_task(part, points, unlabelled=unlabelled)
        logits = network.logits(task.support, task.labels[0].numpy(), task.query, task.unlabelled)
        chosen.append(logits.argmax(-1))
    return np.concatenate(chosen).reshape(episodes.query.shape)
