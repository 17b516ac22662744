"""Keeping a channel out of the classifier where only one class was recorded through it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from protovox.fewshot.examples import Examples
from protovox.fewshot.prototypes import Metric, class_means

_MOST_CLIPS = 1000  # of the other classes, to learn how speech varies


def without_channels(examples: Examples, confounded: Sequence[int]) -> Examples:
    """Have the classifier disregard the channel of each `confounded` class. It needs degraded copies.

    The class's offset from the other classes is the sum of its speech and its channel. The other classes'
    clips show how speech varies, and their degraded copies how channels do, so a Wiener filter can estimate
    the speech. All the rest counts as the channel, and becomes one more change to disregard.
    """
    rest = np.flatnonzero(~np.isin(examples.labels, confounded))
    if not confounded or examples.degraded is None or not len(rest):
        return examples
    others = examples.take(rest).sample(_MOST_CLIPS, np.random.default_rng(0))
    if others.degraded is None or not len(others.degraded.rows):
        return examples
    centre = others.embeddings.mean(0)
    speech = (others.embeddings - centre) / len(others) ** 0.5
    changes = others.degraded.changes.flatten(1) / len(others.degraded.rows) ** 0.5
    offsets = class_means(examples.embeddings, examples.members)[list(confounded)] - centre
    metric = Metric(torch.cat([speech, changes]), 1, examples.embeddings.var(0).mean().view(1, 1))
    offsets -= metric(offsets) @ speech.T @ speech
    channels = offsets.unflatten(1, examples.blocks.shape[1:])
    return replace(examples, degraded=replace(examples.degraded, channels=channels))
