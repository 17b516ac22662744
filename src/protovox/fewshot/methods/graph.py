"""Graph networks (Garcia and Bruna 2018), with attention after Zhang et al. (2019).

The paper builds one complete graph for each query. Here a query reads the other nodes but they do not read
it, so one graph serves all queries, and still no query affects another.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.errors import InputError
from protovox.fewshot.episodes import Shape
from protovox.fewshot.methods.base import Method, Task
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.training import Schedule

_MOST_CLASSES = 100  # the cost grows with their square
_GROWTH = 48  # features that a block adds to each node
_EDGE_WIDTHS = (192, 192, 96, 96, 1)
_PAIRS = 4096  # at once: their activations stay in a core's cache


class GraphBlock(nn.Module):
    """[nodes, adjacency @ nodes] @ theta, where adjacency is a softmax of an MLP of absolute differences."""

    def __init__(self, width: int, outputs: int, attention: str) -> None:
        super().__init__()
        layers = [nn.Linear(*sizes) for sizes in pairwise((width, *_EDGE_WIDTHS))]
        self.edge = nn.Sequential(
            *(part for layer in layers for part in (layer, nn.LeakyReLU(inplace=True)))
        )[:-1]
        self.theta = nn.Linear(2 * width, outputs)
        self.attention = attention
        self.weigh = None if attention == "none" else nn.Linear(width, 1)
        with torch.no_grad():  # one path starts as minus the L1 distance, which saves thousands of episodes
            for layer in layers:
                layer.weight[0] = functional.one_hot(torch.tensor(0), layer.in_features)
            layers[0].weight[0], layers[-1].weight[0, 0] = 1 / width**0.5, -1

    def node_weights(self, nodes: Tensor, classes: Tensor) -> Tensor:
        """Return each node's log-attention: a softmax over all, or within its class (or the unlabelled)."""
        if self.weigh is None:
            return nodes.new_zeros(len(nodes), 1, nodes.shape[1])
        scores = self.weigh(nodes).mT
        if self.attention == "global":
            return scores.log_softmax(-1)
        peers = classes.unsqueeze(1) == classes.unsqueeze(2)
        return scores - torch.where(peers, scores, -torch.inf).logsumexp(-1).unsqueeze(1)

    def forward(self, nodes: Tensor, classes: Tensor, only_queries: bool = False) -> Tensor:
        """Convolve the nodes, (episodes, nodes, width): those that `classes` describes, then the queries."""
        count = classes.shape[1]
        known, queries = nodes[:, :count], nodes[:, count:]
        parts = queries.split(max(1, _PAIRS // (count * len(nodes))), 1)
        edges = torch.cat(
            [self.edge((part.unsqueeze(2) - known.unsqueeze(1)).abs())[..., 0] for part in parts], 1
        )
        if not only_queries:
            first, second = torch.triu_indices(count, count, 1, device=nodes.device)  # the MLP is symmetric
            among = nodes.new_full((len(nodes), count, count), -torch.inf)
            upper = self.edge((known.index_select(1, first) - known.index_select(1, second)).abs())[..., 0]
            among[:, first, second] = among[:, second, first] = upper
            edges = torch.cat([among, edges], 1)
        adjacency = (edges + self.node_weights(known, classes)).softmax(-1)
        return self.theta(torch.cat([queries if only_queries else nodes, adjacency @ known], -1))


class GraphNetwork(Method):
    """A node is an embedding and a one-hot label, uniform if unknown. Two blocks grow it; one classifies.

    Training deals the classes to the `slots` of the label at random, so any number up to that can be used.
    """

    def __init__(self, width: int, slots: int = 32, attention: str = "none") -> None:
        super().__init__()
        self.slots, size = slots, width + slots
        self.blocks = nn.ModuleList(GraphBlock(size + _GROWTH * n, _GROWTH, attention) for n in range(2))
        self.last = GraphBlock(size + 2 * _GROWTH, slots, attention)
        with torch.no_grad():  # it starts as a vote of the neighbours' labels
            votes = size + 2 * _GROWTH + width
            self.last.theta.weight.zero_()[:, votes : votes + slots] = 8 * torch.eye(slots)

    @classmethod
    def build(cls, width: int, classes: int, variant: str) -> "GraphNetwork":
        """Leave room for as many classes again."""
        return cls(width, max(32, 2 * min(classes, _MOST_CLASSES)), variant)

    def check(self, ways: int) -> None:
        """Refuse more classes than there are slots."""
        if ways > self.slots:
            raise InputError(
                f"This graph network has room for {self.slots} classes. Fit it again on all of them."
            )

    def logits(self, task: Task) -> Tensor:
        """Pass the support's labels along the graph to the queries."""
        self.check(task.ways)
        slots = (torch.randperm if self.training else torch.arange)(self.slots)[: task.ways].to(
            task.labels.device
        )
        unknown = task.query if task.unlabelled is None else torch.cat([task.unlabelled, task.query], 1)
        beliefs = torch.cat(
            [task.members, unknown.new_full((*unknown.shape[:2], task.ways), 1 / task.ways)], 1
        )
        labels = beliefs @ functional.one_hot(slots, self.slots).to(beliefs.dtype)
        nodes = torch.cat([torch.cat([task.support, unknown], 1), labels], -1)
        classes = functional.pad(task.labels, (0, unknown.shape[1] - task.query.shape[1]), value=task.ways)
        for block in self.blocks:
            nodes = torch.cat([nodes, functional.leaky_relu(block(nodes, classes))], -1)
        return self.last(nodes, classes, only_queries=True)[..., slots]


SPEC = MethodSpec(
    "gnn",
    GraphNetwork,
    Schedule(Shape(5, 5, 3), steps=150, learning_rate=3e-4, clip_norm=1.0),
    variant="none",
    other_variants=("class", "global"),  # of attention
    most_classes=_MOST_CLASSES,
    most_benchmarked_ways=12,  # with more, it alone would take most of the time
    position=5,
)
