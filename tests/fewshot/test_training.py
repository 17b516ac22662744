import numpy as np
import pytest
import torch
from safetensors.torch import load, save
from torch import nn

from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.training import Schedule, Trainer


def trainer(**schedule):
    """Three classes that differ in one row of a noisy image."""
    torch.manual_seed(0)
    labels = np.arange(90) % 3
    images = torch.randn(90, 2, 6, 6)
    images[np.arange(90), :, labels] += 1
    encoder = nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.1), nn.Flatten(), nn.Linear(64, 8)
    ).to(memory_format=torch.channels_last)
    plan = Schedule(Shape(3, 4, 4), learning_rate=1e-2, **schedule)
    return Trainer(encoder, Prototypical(), lambda rows, _: images[rows], Sampler(labels), plan)


@pytest.mark.parametrize("autocast", [None, torch.bfloat16])
def test_training_lowers_the_loss(autocast):
    run = trainer(steps=60, autocast=autocast)
    run.run()
    assert np.mean(run.losses[-10:]) < np.mean(run.losses[:5]) / 2
    assert not run.encoder.training


def test_a_resumed_run_equals_an_unbroken_one():
    whole, first, second = (trainer(steps=12, halve_every=4) for _ in range(3))
    whole.run()
    first.run(until=5)
    second.resume(load(save(first.state())))
    second.run()
    assert second.losses == whole.losses
    torch.testing.assert_close(second.state(), whole.state(), rtol=0, atol=0)
    assert whole.optimiser.param_groups[0]["lr"] == 1e-2 / 4
