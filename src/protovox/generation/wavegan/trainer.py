"""One generator and its critic under the Wasserstein loss with a gradient penalty."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from protovox.audio.clip import Waveform
from protovox.audio.endpoints import speech_span
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.model_files import section
from protovox.generation.wavegan import processes
from protovox.generation.wavegan.networks import LATENTS, SAMPLES, SHUFFLE, Critic, Generator

PENALTY_WEIGHT = 10  # of the gradient penalty in the critic's loss


@dataclass(frozen=True)
class Settings:
    """What a WaveGAN's weights depend on besides clips and seed. The defaults are Donahue et al.'s."""

    width: int = 64
    batch: int = 64  # over all processes
    critic_steps: int = 5  # for each step of the generator
    learning_rate: float = 1e-4
    conditional: bool = False  # one model for all the classes, else one for each
    averaging: float = 0.0  # decay of the running mean of the generator's weights, which is what generates
    emphasis: float = 0.0  # the networks see x[t] - emphasis * x[t - 1], whose spectrum is flatter
    quick_start: bool = False  # an initialisation that suits short trainings


PRESETS = {
    "paper": Settings(),
    "cpu": Settings(16, 8, 2, 4e-4, conditional=True, averaging=0.995, emphasis=0.6, quick_start=True),
}


def prepare(samples: Waveform, emphasis: float) -> tuple[Waveform, float]:
    """Trim, pre-emphasise and normalise a clip, and pad it to a chunk. Also return its former peak."""
    speech = samples[speech_span(samples)]
    speech = speech - np.float32(emphasis) * np.pad(speech[:-1], (1, 0))
    peak = max(float(np.abs(speech).max()), 1e-9)
    return np.pad(speech / peak, (0, max(0, SAMPLES - len(speech)))), peak


def restore(chunk: Waveform, emphasis: float, peak: float) -> Waveform:
    """Undo the emphasis and the scaling of `prepare`."""
    return np.convolve(chunk, peak * emphasis ** np.arange(128))[: len(chunk)].astype(np.float32)


def draw_chunks(
    classes: Sequence[Sequence[Waveform]], labels: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Draw a chunk from anywhere in any clip of each label's class. Shape: (labels, SAMPLES)."""
    chunks = np.empty((len(labels), SAMPLES), dtype=np.float32)
    for chunk, label in zip(chunks, labels.tolist(), strict=True):
        clip = classes[label][int(rng.integers(len(classes[label])))]
        start = rng.integers(len(clip) - SAMPLES + 1)
        chunk[:] = clip[start : start + SAMPLES]
    return chunks


@dataclass(frozen=True)
class Batch:
    """Everything random in one update."""

    labels: Tensor  # (batch,)
    real: Tensor  # (batch, SAMPLES)
    latents: Tensor  # (batch, LATENTS)
    mix: Tensor  # (batch, 1): where between real and generated the penalty is taken
    shifts: list[list[int]]  # (3, 4): the phase shuffles for real, generated and mixed waveforms


def gradient_penalty(
    critic: Critic, waves: Tensor, labels: Tensor, shifts: Sequence[int], dtype: torch.dtype
) -> Tensor:
    """Return the mean of (|gradient| - 1)², differentiable in the weights without a second backward pass.

    A gradient's norm is the slope along its own direction, and to first order that direction may be held.
    """
    waves = waves.detach().requires_grad_()
    scores, outputs = critic(waves, labels, shifts, dtype)
    (gradient,) = torch.autograd.grad(scores.sum(), waves)
    norms = critic.slope(nn.functional.normalize(gradient), labels, shifts, outputs)
    return (norms - 1).square().mean()


class Trainer:
    """Trains a generator and its critic. A step's randomness follows from the seed and the step's number."""

    def __init__(
        self,
        classes: Sequence[Sequence[Waveform]],
        settings: Settings,
        seed: Sequence[int],
        device: torch.device,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.classes, self.settings, self.seed, self.device = classes, settings, seed, device
        self.dtype = dtype or fastest_dtype(device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(np.random.default_rng(seed).integers(2**63)))
            self.generator = Generator(settings.width, len(classes), settings.quick_start).to(device)
            self.critic = Critic(settings.width, len(classes), settings.quick_start).to(device)
        self.averaged = deepcopy(self.generator).requires_grad_(False)
        self.networks = nn.ModuleDict({"generator": self.generator, "critic": self.critic})
        adam = partial(torch.optim.Adam, lr=settings.learning_rate, betas=(0.5, 0.9), fused=True)
        self.optimisers = {
            name: adam([weight for weight in network.parameters() if weight.requires_grad])
            for name, network in self.networks.items()
        }
        self.losses: list[list[float]] = []  # of each step: the Wasserstein distance and the penalty

    def step(self) -> None:
        """Update the critic several times, then the generator once."""
        rng = np.random.default_rng([*self.seed, len(self.losses) + 1])
        updates = [self._update_critic(self.draw(rng)) for _ in range(self.settings.critic_steps)]
        batch = self.draw(rng)
        fake = self.generator(batch.latents, batch.labels, self.dtype)
        self._descend("generator", -self.critic(fake, batch.labels, batch.shifts[1], self.dtype)[0].mean())
        decay = min(self.settings.averaging, len(self.losses) / (len(self.losses) + 10))
        for mean, weight in zip(self.averaged.parameters(), self.generator.parameters(), strict=True):
            mean.lerp_(weight.detach(), 1 - decay)
        losses = torch.stack(updates).mean(0)
        processes.average([losses])
        self.losses.append(losses.tolist())

    def draw(self, rng: np.random.Generator) -> Batch:
        """Draw this process's share of a batch. All draw the whole of it, so their number does not matter."""
        size = self.settings.batch
        labels = rng.permutation(max(size, len(self.classes)))[:size] + rng.integers(len(self.classes))
        labels %= len(self.classes)
        real = draw_chunks(self.classes, labels, rng)
        latents, mix = rng.random((size, LATENTS), np.float32) * 2 - 1, rng.random((size, 1), np.float32)
        share = slice(processes.rank(), None, processes.count())
        mine = [torch.from_numpy(array[share]).to(self.device) for array in (labels, real, latents, mix)]
        return Batch(mine[0], mine[1], mine[2], mine[3], rng.integers(-SHUFFLE, SHUFFLE + 1, (3, 4)).tolist())

    def _update_critic(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            fake = self.generator(batch.latents, batch.labels, self.dtype)
        real_scores, _ = self.critic(batch.real, batch.labels, batch.shifts[0], self.dtype)
        fake_scores, _ = self.critic(fake, batch.labels, batch.shifts[1], self.dtype)
        distance = (real_scores - fake_scores).mean()
        mixed = batch.real.lerp(fake, batch.mix)
        penalty = gradient_penalty(self.critic, mixed, batch.labels, batch.shifts[2], self.dtype)
        self._descend("critic", PENALTY_WEIGHT * penalty - distance)
        return torch.stack([distance, penalty]).detach()

    def _descend(self, name: str, loss: Tensor) -> None:
        weights = self.optimisers[name].param_groups[0]["params"]
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, weights)]
        processes.average(gradients)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        self.optimisers[name].step()

    def state(self) -> dict[str, Tensor]:
        """Return all that `restore` needs to go on exactly."""
        state = self.networks.state_dict() | self.averaged.state_dict(prefix="averaged.")
        for name, optimiser in self.optimisers.items():
            for number, moments in optimiser.state_dict()["state"].items():
                state |= {f"adam.{name}.{number}.{key}": value for key, value in moments.items()}
        return state | {"losses": torch.tensor(self.losses).view(-1, 2)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Go on from what `state` returned."""
        self.averaged.load_state_dict(section(state, "averaged"))
        for name, optimiser in self.optimisers.items():
            self.networks[name].load_state_dict(section(state, name))
            saved = optimiser.state_dict()
            moments = {n: section(state, f"adam.{name}.{n}") for n in saved["param_groups"][0]["params"]}
            optimiser.load_state_dict(saved | {"state": moments})
        self.losses = state["losses"].tolist()
