import numpy as np
import pytest
import torch

from protovox.fewshot.encoder_trainer import train_while_it_helps
from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.training import Schedule, Trainer, seeded


def trainer():
    with seeded(0):
        inputs, encoder = torch.randn(8, 3), torch.nn.Linear(3, 2)
    sampler, schedule = Sampler(np.arange(8) % 2), Schedule(Shape(2, 2, 2), 16)
    return Trainer(encoder, Prototypical(), lambda rows, _: inputs[rows], sampler, schedule)


@pytest.mark.parametrize(
    ("scores", "kept", "trained"),
    [([0.5, 0.8, 0.79, 0.7, 0.6, 0.7], 6, 12), ([0.5, 0.8, 0.7, 0.7, 0.9, 0.9, 0.9, 0.89], 16, 16)],
)
def test_the_last_weights_that_are_about_the_best_are_kept(scores, kept, trained):
    stopped, plain, checks = trainer(), trainer(), iter(scores)
    assert train_while_it_helps(stopped, lambda: (next(checks), 0.02), "") == kept
    plain.run(kept)
    assert len(stopped.losses) == trained and torch.equal(stopped.encoder.weight, plain.encoder.weight)
