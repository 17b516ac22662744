"""A cycle-consistent adversarial mapping between two domains' embeddings, learnt without pairs.

This is the CycleGAN that Roger et al. (2022, section 3.2) cite from Zhao et al., on embeddings instead of
spectrograms. It works on their principal components, since a few clips cannot constrain more.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.fewshot.training import seeded
from protovox.fewshot.transposition import Transposition

_COMPONENTS, _HIDDEN, _BATCH = 48, 64, 64
_STEPS = 300
_CYCLE = 10.0  # the weight of that loss, where the adversarial one has 1
_MOST_CLIPS = 1000  # of the training domain, for the components


class _Generator(nn.Module):
    """A residual network of one hidden layer, which starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(width, _HIDDEN, bias=False), nn.Linear(_HIDDEN, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, clips: Tensor) -> Tensor:
        moved: Tensor = clips + self.up(self.down(clips).tanh())
        return moved


@torch.enable_grad()
def by_cycle_gan(source: Tensor, target: Tensor, seed: int) -> Transposition:
    """Train a generator each way against least-squares discriminators, and keep the one to the `source`."""
    with seeded(seed):
        domains = [each.flatten(1)[torch.randperm(len(each))[:_MOST_CLIPS]] for each in (source, target)]
        centre = (domains[0].mean(0) + domains[1].mean(0)) / 2
        both = torch.cat([(each - centre) / len(each) ** 0.5 for each in domains])
        basis = torch.svd_lowrank(both, min(_COMPONENTS, *both.shape))[2]
        scale = (both @ basis).square().sum(0).mean().sqrt().clamp(min=1e-12)
        generator = _train([(each - centre) @ basis / scale for each in domains]).requires_grad_(False)
    back = scale * basis.T
    down, up = basis @ generator.down.weight.T / scale, generator.up.weight.T @ back
    return Transposition("cycle-gan", centre, generator.up.bias @ back, down, up)


def _train(domains: list[Tensor]) -> _Generator:
    width = domains[0].shape[1]
    into = [_Generator(width) for _ in domains]
    judges = [
        nn.Sequential(nn.Linear(width, _HIDDEN), nn.LeakyReLU(0.2), nn.Linear(_HIDDEN, 1)) for _ in into
    ]
    generating, judging = (
        torch.optim.Adam(nn.ModuleList(each).parameters(), 2e-3, (0.5, 0.999)) for each in (into, judges)
    )

    def descend(optimiser: torch.optim.Optimizer, losses: list[Tensor]) -> None:
        optimiser.zero_grad()
        torch.autograd.backward(losses)
        optimiser.step()

    for _ in range(_STEPS):
        real = [each[torch.randint(len(each), (_BATCH,))] for each in domains]
        fake = [into[own](real[1 - own]) for own in (0, 1)]
        descend(
            generating,
            [
                (judges[own](fake[own]) - 1).square().mean()
                + _CYCLE * functional.l1_loss(into[own](fake[1 - own]), real[own])
                for own in (0, 1)
            ],
        )
        descend(
            judging,
            [
                (judge(true) - 1).square().mean() + judge(made.detach()).square().mean()
                for judge, true, made in zip(judges, real, fake, strict=True)
            ],
        )
    return into[0]
