"""Multi-task training: further heads on the encoder that a few-shot method trains."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.corpus.embeddings import Rows
from protovox.stats.scores import Codes

UNKNOWN = -1
_HIDDEN = 128


@dataclass(frozen=True)
class SideTask:
    """A column for the encoder to keep or, if adversarial, to forget."""

    values: Codes  # of each clip; UNKNOWN where its cell is empty
    adversarial: bool = False


class SideLoss(nn.Module):
    """The sum of the heads' cross-entropies, for the `Trainer` of these rows.

    An adversarial head learns like any other, but the encoder gets its gradient reversed (Ganin and Lempitsky
    2015). Heads read standardised vectors, so the encoder gains nothing by shrinking or inflating them.
    """

    def __init__(self, tasks: Sequence[SideTask], rows: Rows, width: int) -> None:
        super().__init__()
        self.tasks, self.rows = tasks, rows
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, task.values.max() + 1))
            for task in tasks
        )

    def forward(self, drawn: Rows, vectors: Tensor) -> Tensor:
        standard, loss = functional.batch_norm(vectors, None, None, training=True), vectors.new_zeros(())
        for task, head in zip(self.tasks, self.heads, strict=True):
            values = task.values[self.rows[drawn]]
            logits = head(2 * standard.detach() - standard if task.adversarial else standard)
            targets = torch.from_numpy(values).to(vectors.device)
            total = functional.cross_entropy(logits, targets, ignore_index=UNKNOWN, reduction="sum")
            loss = loss + total / max(1, int((values != UNKNOWN).sum()))
        return loss
