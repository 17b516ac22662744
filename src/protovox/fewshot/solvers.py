"""Many episodes at once. A solver gives the way that it chooses for each query: (episodes, ways, queries)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.encoders.dense import row_products
from protovox.fewshot.episodes import Episodes
from protovox.fewshot.examples import Examples
from protovox.fewshot.inner_products import logits_from_products
from protovox.fewshot.network import Network
from protovox.fewshot.prototypes import Distance, Prototypes, fit_scaling
from protovox.fewshot.training import task_of

_MOST_ROWS = 12_000  # whose inner products are kept: 0.6 GB
_NUMBERS = 2**21  # gathered at once


class PrototypeSolver:
    """Prototypes from each episode's support alone.

    Where the `planned` episodes overlap enough, all inner products are computed once. An episode then costs a
    few small matrices, however long the vectors are.
    """

    def __init__(self, examples: Examples, planned: Sequence[Episodes], standardise: bool = False) -> None:
        self.examples, self.standardise = examples, standardise
        self.variants = examples.changes.shape[1]
        rows = len(examples) * (1 + self.variants)
        # Gathering a vector costs about as much as a hundred inner products.
        sizes = [
            (len(each), each.support[0].size * (1 + self.variants), each.query[0].size) for each in planned
        ]
        direct = sum(count * (support**2 / 2 + 100 * (support + query)) for count, support, query in sizes)
        self.products: Tensor | None = None
        if not standardise and rows <= _MOST_ROWS and rows**2 < direct:
            stacked = torch.cat(
                [examples.vectors - examples.vectors.mean(0), examples.variation.flatten(0, 1)]
            )
            self.products = row_products(stacked, stacked)

    def __call__(self, episodes: Episodes, distance: Distance = "mahalanobis") -> Rows:
        support = episodes.support[0].size * (1 + self.variants)
        width = self.examples.vectors.shape[1] if self.products is None else support
        size = max(1, _NUMBERS // (width * (support + episodes.query[0].size)))
        chosen = [self.logits(part, distance).argmax(-1) for part in episodes.chunks(size)]
        return torch.cat(chosen).view(episodes.query.shape).numpy()

    def logits(self, episodes: Episodes, distance: Distance) -> Tensor:
        """Shape: (episodes, ways * queries, ways)."""
        _, ways, shots = episodes.support.shape
        support, query = (
            torch.from_numpy(rows).flatten(1).clamp(min=0) for rows in (episodes.support, episodes.query)
        )
        members = torch.eye(ways).repeat_interleave(shots, 0)
        vectors = self.examples.vectors
        if self.products is None:
            known, asked = vectors[support], vectors[query]
            if self.standardise:
                scale = fit_scaling(known)[1]
                known, asked = known / scale, asked / scale
            variation = self.examples.variation[support] if distance == "mahalanobis" else None
            return Prototypes.fit(known, members, distance, variation=variation).logits(asked)
        if distance == "mahalanobis":
            changes = len(vectors) + support.unsqueeze(2) * self.variants + torch.arange(self.variants)
            support = torch.cat([support, changes.flatten(1)], 1)
        rows = torch.cat([support, query], 1)
        gathered = self.products.take(rows.unsqueeze(2) * len(self.products) + support.unsqueeze(1))
        inner, cross = gathered.split([support.shape[1], query.shape[1]], 1)
        return logits_from_products(
            inner, cross, members, distance, 1 / vectors.shape[1], self.products.diagonal()[query]
        )


def solve_with_network(network: Network, points: Tensor, episodes: Episodes, unlabelled: int = 0) -> Rows:
    """`points` are all clips as the network embeds them."""
    chosen = []
    for part in episodes.chunks(max(1, 400 // episodes.support[0].size)):
        task, _ = task_of(part, points, unlabelled=unlabelled)
        chosen.append(
            network.logits(task.support, task.labels[0].numpy(), task.query, task.unlabelled).argmax(-1)
        )
    return np.concatenate(chosen).reshape(episodes.query.shape)
