"""Early stopping on speakers that are held out of training."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.episodes import ABSENT, Episodes, Sampler, Shape
from protovox.fewshot.examples import Examples
from protovox.fewshot.methods.base import Method
from protovox.fewshot.training import Trainer, task_of
from protovox.splits.folds import even_folds

_HELD_OUT = 5  # one group in so many
_LEAST_GROUPS, _LEAST_CLIPS = 3, 30  # to train on, and to judge by
_CHECKS, _PATIENCE = 8, 3
_EPISODES, _QUERIES = 4, 10


@dataclass(frozen=True)
class Validation:
    """Examples divided into those to train on and those to watch."""

    examples: Examples
    watched: np.ndarray  # a mask

    @classmethod
    def of(cls, examples: Examples, random: np.random.Generator) -> "Validation | None":
        """None where no speakers can be spared, or where they would have too few clips to judge by."""
        watched = even_folds(examples.groups, examples.labels, _HELD_OUT, random) == 0
        spared = len(set(examples.groups[~watched])) >= _LEAST_GROUPS and watched.sum() >= _LEAST_CLIPS
        whole = set(examples.labels[~watched]) == set(examples.labels)
        return cls(examples, watched) if spared and whole else None

    def episodes(self, shape: Shape, random: np.random.Generator) -> Episodes:
        """With the support from the training side, and the queries from the other."""
        sampler = Sampler(self.examples.labels, self.examples.groups, queried=self.watched)
        return sampler.draw(replace(shape, queries=_QUERIES), _EPISODES, random, repeat=True)


@torch.no_grad()
def accuracy(method: Method, episodes: Episodes, encode: Callable[[Rows], Tensor]) -> tuple[float, float]:
    """The share of right answers, and its standard error."""
    asked = np.unique(episodes.query[episodes.query != ABSENT])
    rows = np.union1d(episodes.support, asked)
    task, targets = task_of(episodes, encode(rows), rows)
    share = (method(task).argmax(-1) == targets).sum().item() / max(1, int((targets != ABSENT).sum()))
    return share, (max(share * (1 - share), 0.01) / max(1, len(asked))) ** 0.5


def train_while_it_helps(trainer: Trainer, check: Callable[[], tuple[float, float]], description: str) -> int:
    """Keep the last weights that score within a standard error of the best; returns their step.

    The very best check would often be a lucky early one. Training ends after a few worse checks in a row.
    """
    best, kept, weights, worse = 0.0, 0, {}, 0
    for step in (
        np.unique(np.ceil(np.linspace(0, trainer.schedule.steps, _CHECKS + 1)[1:])).astype(int).tolist()
    ):
        trainer.run(step, description)
        score, error = check()
        best, worse = max(best, score), worse + 1
        if score >= best - error:
            kept, weights, worse = step, deepcopy(trainer.modules.state_dict()), 0
        if worse == _PATIENCE:
            break
    trainer.modules.load_state_dict(weights)
    return kept
