import numpy as np
import pytest
import torch

from protovox.fewshot.examples import Examples


@pytest.fixture
def make_examples():
    """Classes and speakers that each move a clip's vector; only the `telling` blocks carry the class."""

    def make(
        classes=4,
        speakers=6,
        takes=5,
        blocks=2,
        width=24,
        variants=0,
        telling=None,
        bias=0.5,
        gap=0.6,
        seed=0,
    ):
        random = np.random.default_rng(seed)
        groups, labels, _ = np.indices((speakers, classes, takes)).reshape(3, -1)
        means = gap * random.normal(size=(classes, blocks, width))
        if telling is not None:
            means[:, [block not in telling for block in range(blocks)]] = 0
        values = means[labels] + bias * random.normal(size=(speakers, blocks, width))[groups]
        values += random.normal(size=values.shape) + 3
        changes = random.normal(size=(len(labels), variants, blocks, width))
        return Examples(
            torch.tensor(values).float(), torch.tensor(changes).float(), labels, groups, classes, 0 * labels
        )

    return make
