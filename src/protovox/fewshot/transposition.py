"""Domain transposition (Roger et al. 2022, section 3.2): mappings of embeddings to the training domain."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Head
from protovox.fewshot.held_out import HeldOut
from protovox.fewshot.prototypes import TINY, class_means
from protovox.fewshot.training import seeded
from protovox.splits.folds import even_folds
from protovox.stats.scores import Floats, mean_by

_PENALTY = 0.5  # of the ridge regression, relative to an embedding's mean squared distance from the centre
_RANK = 256  # of a stored mapping
_OFFSET_PRIOR = 0.3  # a domain's offset among the logits is expected to be smaller than its offset elsewhere
_ROUNDS = 20
_TOLERABLE_LOSS = 0.035  # of UAR on the imitation, which is easier than the real channel


@dataclass(frozen=True)
class Transposition:
    """Adds a correction to each embedding: a shift, and a function of low rank."""

    method: str
    centre: Tensor  # (dimensions,)
    shift: Tensor  # (dimensions,)
    down: Tensor  # (dimensions, rank)
    up: Tensor  # (rank, dimensions)
    loss: float | None = None  # the UAR that an imitation of the target still loses, where that was measured

    @property
    def suffices(self) -> bool:
        """Whether the channel is known to cost little once it is mapped."""
        return self.loss is not None and self.loss < _TOLERABLE_LOSS

    def __call__(self, blocks: Tensor) -> Tensor:
        """Map the clips. Shape: (clips, blocks, width), in and out."""
        hidden = (blocks.flatten(1) - self.centre) @ self.down
        hidden = hidden.tanh() if self.method == "cycle-gan" else hidden
        return blocks + (self.shift + hidden @ self.up).view(blocks.shape)


def beside_the_classes(examples: Examples) -> Callable[[Tensor], Tensor]:
    """Return what takes out of a difference of embeddings all that another mix of classes could explain."""
    means = class_means(examples.embeddings, examples.members)
    _, sizes, axes = torch.linalg.svd(means - means.mean(0), full_matrices=False)
    axes = axes[sizes > 1e-4 * sizes[0]]
    return lambda difference: difference - difference @ axes.T @ axes


def by_ridge(degraded: Tensor, clean: Tensor, unchanged: Tensor) -> Transposition:
    """Regress what turns each `degraded` clip into its `clean` one, and leaves the `unchanged` alone."""
    inputs = torch.cat([degraded, unchanged]).flatten(1)
    outputs = torch.cat([clean - degraded, torch.zeros_like(unchanged)]).flatten(1)
    centre, shift = inputs.mean(0), outputs.mean(0)
    inputs, outputs = inputs - centre, outputs - shift
    gram = inputs @ inputs.T
    penalty = _PENALTY * gram.diagonal().mean() + TINY
    weights = torch.cholesky_solve(outputs, torch.linalg.cholesky(gram + penalty * torch.eye(len(gram))))
    fitted = outputs - penalty * weights
    with seeded(0):
        basis = torch.svd_lowrank(fitted, min(_RANK, *fitted.shape), niter=1)[2]
    return Transposition("ridge", centre, shift, inputs.T @ (weights @ basis), basis.T.contiguous())


def remaining_loss(head: Head, degraded: Tensor, rows: Rows, random: np.random.Generator) -> float | None:
    """Measure the UAR that `degraded` copies of these rows of the examples still lose once they are mapped.

    Each half of the groups is tested with prototypes and a mapping from the other half.
    """
    examples, lost = head.examples, np.full(len(rows), np.nan)
    halves, labels = even_folds(examples.groups, examples.labels, 2, random), examples.labels[rows]
    for half in (0, 1):
        tested, clean = halves[rows] == half, examples.blocks[rows]
        if head.network is not None or any(
            len(set(labels[side])) < examples.classes for side in (tested, ~tested)
        ):
            return None
        fitted = head.with_examples(examples.take(np.flatnonzero(halves != half)))
        mapping = by_ridge(degraded[~tested], clean[~tested], examples.blocks[np.unique(rows[~tested])])
        before, after = (
            fitted.score(each)[0].argmax(1) == labels[tested]
            for each in (clean[tested], mapping(degraded[tested]))
        )
        lost[tested] = before.astype(float) - after
    return float(mean_by(labels, lost).mean())


def by_shift(head: Head, held: HeldOut, temperature: float, target: Tensor) -> Transposition:
    """Subtract the target's offset from the training clips of the same mix of classes.

    The head must be linear, and `held` must have all its classes. The mix cannot be told from the part of the
    offset that lies between the classes, so both are estimated together.
    """
    examples = head.examples
    means = class_means(examples.embeddings, examples.members)
    between = means - means.mean(0)
    offset = beside_the_classes(examples)(target.flatten(1).mean(0) - means.mean(0))
    within = (examples.embeddings - means[examples.labels]).square().sum(1).mean()
    prior = _OFFSET_PRIOR * float(offset.square().sum() / (within + TINY))

    def logits(embeddings: Tensor) -> Floats:
        return head.score(embeddings.reshape(-1, *target.shape[1:]))[0] / temperature

    # Add the move between the classes that gives the whole shift the estimated effect on the logits.
    moves = logits(means.mean(0) + torch.cat([between, offset[None]])) - logits(means.mean(0))
    wanted = _logit_offset(logits(target), held, prior) - moves[-1]
    amounts = np.linalg.lstsq(moves[:-1].T, wanted, rcond=1e-4)[0]
    shift = -(offset + torch.from_numpy(amounts).float() @ between)
    return Transposition("shift", means.mean(0), shift, shift.new_empty(len(shift), 0), between[:0])


def _logit_offset(logits: Floats, held: HeldOut, prior: float) -> Floats:
    """Fit logits = offset + contrast * the held-out mean of the class + noise, by expectation-maximisation.

    The `prior` is the offset's variance over the noise's. Degraded speech has a contrast below 1.
    """
    (clips, classes), means = logits.shape, mean_by(held.labels, held.logits.astype(float))
    noise = np.cov((held.logits - means[held.labels]).T)
    directions = np.linalg.solve(noise + (1e-3 * noise.trace() / classes + 1e-9) * np.eye(classes), means.T)
    lengths, gain = (means * directions.T).sum(1), prior / (prior + 1 / clips)
    offset, mix, contrast = np.zeros(classes), np.ones(classes), 1.0
    for _ in range(_ROUNDS):
        fits = contrast * (logits - offset) @ directions - contrast**2 * lengths / 2
        beliefs = softmax(fits + np.log(mix), 1)
        mix, expected = beliefs.sum(0) + 0.5, beliefs @ means
        offset = gain * (logits - contrast * expected).mean(0)
        size = (beliefs @ np.square(means).sum(1)).sum() + TINY
        contrast = float(np.clip(((logits - offset) * expected).sum() / size, 0.5, 1))
    return offset
