"""Matching networks (Vinyals et al. 2016): attention over the support, with full-context embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.fewshot.episodes import Shape
from protovox.fewshot.methods.base import Method, Task
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.prototypes import COSINE_SCALE
from protovox.fewshot.training import Schedule


class Matching(Method):
    """A softmax of cosines over the support, summed by class. The cosines' scale is learned."""

    def __init__(self, width: int, reads: int = 3) -> None:
        super().__init__()
        self.reads = reads
        self.support_lstm = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.query_lstm = nn.LSTMCell(3 * width, width)
        self.log_scale = nn.Parameter(torch.tensor(COSINE_SCALE).log())

    def embed_support(self, support: Tensor) -> Tensor:
        """Add both directions of an LSTM over the support to each embedding."""
        forwards, backwards = self.support_lstm(support)[0].chunk(2, -1)
        return support + forwards + backwards

    def embed_query(self, query: Tensor, support: Tensor) -> Tensor:
        """Run LSTM steps that each see the query, the last output, and what that read from the support."""
        output, read, state = query, torch.zeros_like(query), None
        for _ in range(self.reads):
            state = self.query_lstm(torch.cat([query, output, read], -1).flatten(0, 1), state)
            output = query + state[0].view_as(query)
            read = (output @ support.mT).softmax(-1) @ support
        return output

    def logits(self, task: Task) -> Tensor:
        """Return the log of the attention that each query pays to each class."""
        support = self.embed_support(task.support)
        query = self.embed_query(task.query, support)
        cosines = functional.normalize(query, dim=-1) @ functional.normalize(support, dim=-1).mT
        return ((self.log_scale.exp() * cosines).softmax(-1) @ task.members).clamp(min=1e-30).log()


SPEC = MethodSpec("matching", Matching, Schedule(Shape(10, 5, 5), steps=150), position=3)
