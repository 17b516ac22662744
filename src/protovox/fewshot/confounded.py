"""Keeping a channel out of the classifier where only one class was recorded through it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Handicap, Head
from protovox.fewshot.held_out import CrossValidation, HeldOut, cross_validate
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.prototypes import Metric, class_means

_MOST_CLIPS = 500  # of the other classes, to learn how speech varies
_OWN_RECALL = 0.8  # that a confounded class keeps in its own channel


def cross_validate_fairly(
    spec: MethodSpec,
    examples: Examples,
    choices: Sequence[Choice],
    options: TrainingOptions,
    standardise: bool,
    confounded: Sequence[int],
) -> tuple[Head, CrossValidation]:
    """Work as `cross_validate` does, but keep the `confounded` classes from winning by their channel.

    Each one's channel is estimated and disregarded. What the estimate misses still favours the class for
    every clip of that channel, so there the class must also win by a margin. It needs degraded copies.
    """
    if not confounded or examples.degraded is None:
        return cross_validate(spec, examples, choices, options, standardise, confounded)
    adjust = partial(_with_channels, confounded)
    head, validation = cross_validate(spec, examples, choices, options, standardise, confounded, adjust)
    if (found := _channels(confounded, examples)) is None:
        return head, validation
    gauges = Metric(found.speech, 1, found.ridge)(found.channels)
    gauges /= (gauges * found.offsets).sum(1, keepdim=True)
    margins = torch.zeros(len(confounded), examples.classes)
    for place, label in enumerate(confounded):
        margins[place, label] = _margin(validation.held, label) * validation.temperature
    return replace(head, handicap=Handicap(found.centre, gauges, margins)), validation


class _Channels(NamedTuple):
    centre: Tensor  # of the other classes' clips
    speech: Tensor  # those clips less their centre, scaled to give their covariance
    ridge: Tensor
    offsets: Tensor  # of each confounded class from the centre
    channels: Tensor  # the part of each offset that is not speech


def _with_channels(confounded: Sequence[int], examples: Examples) -> Examples:
    if examples.degraded is None or (found := _channels(confounded, examples)) is None:
        return examples
    channels = found.channels.unflatten(1, examples.blocks.shape[1:])
    return replace(examples, degraded=replace(examples.degraded, channels=channels))


def _channels(confounded: Sequence[int], examples: Examples) -> _Channels | None:
    """Estimate the channel of each confounded class among the examples, if they have any other class.

    A class's offset is the sum of its speech and its channel. The other clips show how speech varies, and
    their degraded copies how channels do, so a Wiener filter can tell the two apart.
    """
    is_other = ~np.isin(examples.labels, confounded)
    if is_other.all() or not is_other.any():
        return None
    others = examples.take(np.flatnonzero(is_other)).sample(_MOST_CLIPS, np.random.default_rng(0))
    centre, ridge = others.embeddings.mean(0), examples.embeddings.var(0).mean().view(1, 1)
    present = [label for label in confounded if label in examples.labels]
    offsets = class_means(examples.embeddings, examples.members)[present] - centre
    speech = (others.embeddings - centre) / len(others) ** 0.5
    changes = others.degraded.changes.flatten(1) if others.degraded else speech[:0]
    both = Metric(torch.cat([speech, changes / max(1, len(changes)) ** 0.5]), 1, ridge)
    return _Channels(centre, speech, ridge, offsets, offsets - both(offsets) @ speech.T @ speech)


def _margin(held: HeldOut, label: int) -> float:
    """The lead over the next class that most of the class's own held-out clips have."""
    own = held.logits[held.labels == label]
    leads = own[:, label] - np.delete(own, label, axis=1).max(1)
    return max(0.0, float(np.quantile(leads, 1 - _OWN_RECALL))) if len(leads) else 0.0
