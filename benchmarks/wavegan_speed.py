"""A WaveGAN step against the same networks from stock layers in plain fp32.

python benchmarks/wavegan_speed.py cpu
python benchmarks/wavegan_speed.py paper --critic-steps 1    # a quarter of the wait
"""

import argparse
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from tiny import sized
from torch import nn

from protovox.encoders.hardware import choose_device
from protovox.generation.wavegan.networks import LATENTS, SAMPLES
from protovox.generation.wavegan.trainer import PRESETS, Trainer

TINY_RUNS = ["cpu --critic-steps 1 --device cpu"]


class Plain:
    """WGAN-GP as it is usually written, with a second backward pass for the penalty."""

    def __init__(self, settings, device):
        self.settings, self.device = settings, device
        sizes = [1, *(settings.width * 2**n for n in range(5))]
        pairs = list(pairwise(sizes))
        layers = [nn.Linear(LATENTS, 16 * sizes[-1]), nn.Unflatten(1, (-1, 16))]
        for fine, coarse in reversed(pairs):
            layers += [nn.ReLU(), nn.ConvTranspose1d(coarse, fine, 25, 4, 11, 1)]
        self.generator = nn.Sequential(*layers, nn.Tanh()).to(device)
        convolutions = [nn.Conv1d(fine, coarse, 25, 4, 11) for fine, coarse in pairs]
        self.critic = nn.ModuleList([*convolutions, nn.Linear(16 * sizes[-1], 1)]).to(device)
        self.adam = {
            network: torch.optim.Adam(network.parameters(), 1e-4, (0.5, 0.9))
            for network in (self.generator, self.critic)
        }

    def score(self, signal):
        for layer in self.critic[:-1]:
            signal = nn.functional.leaky_relu(layer(signal), 0.2)
            if layer is not self.critic[-2]:
                shift = int(torch.randint(-2, 3, ()))
                signal = nn.functional.pad(signal, (2, 2), "reflect")[..., 2 + shift :][
                    ..., : signal.shape[2]
                ]
        return self.critic[-1](signal.flatten(1))

    def descend(self, network, loss):
        self.adam[network].zero_grad()
        loss.backward(inputs=list(network.parameters()))
        self.adam[network].step()
        return loss.item()

    def step(self):
        def uniform(*shape):
            return torch.rand(self.settings.batch, *shape, device=self.device)

        for _ in range(self.settings.critic_steps):
            with torch.no_grad():
                real, fake = uniform(1, SAMPLES) - 0.5, self.generator(uniform(LATENTS) * 2 - 1)
            mixed = real.lerp(fake, uniform(1, 1)).requires_grad_()
            (slopes,) = torch.autograd.grad(self.score(mixed).sum(), mixed, create_graph=True)
            penalty = (slopes.flatten(1).norm(dim=1) - 1).square().mean()
            self.descend(self.critic, (self.score(fake) - self.score(real)).mean() + 10 * penalty)
        self.descend(self.generator, -self.score(self.generator(uniform(LATENTS) * 2 - 1)).mean())


def seconds(trainer, steps):
    trainer.step()
    started = time.perf_counter()
    for _ in range(steps):
        trainer.step()
    return (time.perf_counter() - started) / steps


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("--critic-steps", type=int)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    settings, device = PRESETS[arguments.preset], choose_device(arguments.device)
    settings = replace(settings, critic_steps=arguments.critic_steps or settings.critic_steps)
    noise = np.random.default_rng(0).random(SAMPLES, np.float32) - 0.5
    steps = 1 if arguments.preset == "paper" and device.type == "cpu" else sized(10, 1)
    ours = seconds(Trainer([[noise]] * (4 if settings.conditional else 1), settings, [0], device), steps)
    plain = seconds(Plain(settings, device), steps)
    print(f"{ours:.3f} s a step against {plain:.3f} s in plain fp32: {plain / ours:.1f} times faster")
