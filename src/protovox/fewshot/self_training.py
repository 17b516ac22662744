"""Self-training: unlabelled clips refine Mahalanobis prototypes, each counted by its probable classes."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from protovox.fewshot.head import Head
from protovox.fewshot.prototypes import TINY, Metric, Prototypes, class_means
from protovox.stats.scores import Floats

LEAST_CLIPS = 10  # fewer unlabelled ones are not used
_SHARPNESS, _TARGET_SHARPNESS = 2.5, 4.0  # of the soft labels, per standard deviation of a clip's logits
_MORE_SHRINKAGE = 4.0  # since some soft labels are wrong
_CAUTION = 3  # clips that seem to hold half of the classes count for an eighth
_MOST_COMPARED = 1000  # labelled clips


def can_self_train(head: Head) -> bool:
    """Tell whether the head is of the one kind that is refined here."""
    return head.network is None and head.spec.distance == "mahalanobis"


def like_the_examples(head: Head, blocks: Tensor) -> Tensor:
    """Keep the clips that are no further from a labelled clip than the loneliest labelled clip is."""
    sample = head.examples.with_blocks(head.examples.blocks).sample(_MOST_COMPARED, np.random.default_rng(0))
    known = head.embeddings(sample.blocks)
    loneliest = torch.cdist(known, known).fill_diagonal_(torch.inf).amin(1).max()
    return blocks[torch.cdist(head.embeddings(blocks), known).amin(1) <= loneliest]


def self_trained(head: Head, blocks: Tensor) -> Head:
    """Refit the means and the covariance once, with these clips under the soft labels that the head gives."""
    support, first, pool = head.support(), head.prototypes, head.embeddings(blocks)
    members = torch.cat([support.members, _soft_labels(first, pool, _SHARPNESS)])
    clips = torch.cat([support.embeddings, pool]) - first.centre
    means = class_means(clips, members)
    residuals = (clips - members @ means) * (len(support) / len(clips)) ** 0.5
    ridge = Metric.fit(support.embeddings, support.members, None, head.choice.shrinkage).ridge
    metric = Metric(torch.cat([residuals, support.disregarded()]), len(support), _MORE_SHRINKAGE * ridge)
    return _blended(head, replace(first, means=means, directions=metric(means)), pool, support.embeddings)


def gain_in_likeness(head: Head, blocks: Tensor) -> Floats:
    """Estimate how much more typical a new clip seems once `self_trained`, from two halves of the clips."""
    before, after = (each.score(blocks[1::2])[1] for each in (head, self_trained(head, blocks[::2])))
    return np.median(after - before, axis=0)


def with_target_covariance(head: Head, blocks: Tensor) -> Head:
    """Add to the covariance how a target's clips lie around their probable classes. The means stay.

    The update is by the Woodbury identity. It has the head disregard what is peculiar to the target's voices.
    """
    if not can_self_train(head) or len(blocks := like_the_examples(head, blocks)) < LEAST_CLIPS:
        return head
    first, pool = head.prototypes, head.embeddings(blocks)
    residuals = first.standardise(pool) - _soft_labels(first, pool, _TARGET_SHARPNESS) @ first.means
    solved = head.metric()(residuals)
    system = solved @ residuals.T + len(pool) * torch.eye(len(pool))
    directions = first.directions - torch.linalg.solve(system, residuals @ first.directions.T).T @ solved
    return _blended(head, replace(first, directions=directions), pool, pool)


def _soft_labels(prototypes: Prototypes, pool: Tensor, sharpness: float) -> Tensor:
    logits = prototypes.logits(pool)
    return (logits * sharpness / _spread(logits)).softmax(1)


def _blended(head: Head, second: Prototypes, pool: Tensor, clips: Tensor) -> Head:
    """Move the head towards the `second` prototypes, and keep the spread of its logits on the `clips`.

    The fewer classes the `pool` seems to have, the less it moves: they would pull all prototypes their way.
    """
    first = head.prototypes
    shares = first.logits(pool).argmax(1).bincount() / len(pool)
    share = (float(torch.special.entr(shares).sum().exp()) / len(first.means)) ** _CAUTION
    directions = second.directions * _spread(first.logits(clips)) / _spread(second.logits(clips))
    means, directions = first.means.lerp(second.means, share), first.directions.lerp(directions, share)
    return replace(head, prototypes=replace(first, means=means, directions=directions))


def _spread(logits: Tensor) -> Tensor:
    return logits.std(1, correction=0).mean().clamp(min=TINY)
