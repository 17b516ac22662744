import numpy as np
import torch

from protovox.fewshot.encoder_trainer import UNKNOWN, SideLoss, SideTask
from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.training import Schedule, Trainer, seeded

LABELS, SIDE = np.arange(200) % 2, np.arange(200) // 2 % 2


def side_share(adversarial):
    """How much of a linear encoder's output the side column explains, where the input holds both columns."""
    with seeded(0):
        inputs = torch.tensor(np.stack([LABELS, SIDE, SIDE * 0], 1)).float() * 3 + torch.randn(200, 3)
        encoder = torch.nn.Linear(3, 2)
        values = np.where(np.arange(200) < 20, UNKNOWN, SIDE)
        heads = SideLoss([SideTask(values, adversarial)], np.arange(200), 2)
    schedule = Schedule(Shape(2, 20, 20), 100, learning_rate=0.02, halve_every=40)
    Trainer(encoder, Prototypical(), lambda rows, _: inputs[rows], Sampler(LABELS), schedule, 0, heads).run()
    vectors = np.c_[encoder(inputs).detach().numpy(), np.ones(200)]
    return 1 - np.linalg.lstsq(vectors, SIDE)[1][0] / 200 / SIDE.var()


def test_a_head_keeps_its_column_and_an_adversarial_one_removes_it():
    assert side_share(adversarial=False) > 0.6
    assert side_share(adversarial=True) < 0.1
