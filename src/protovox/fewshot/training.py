"""The one training loop, and its episodic form for any method, on an encoder or on cached embeddings."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.fewshot.episodes import ABSENT, Episodes, Sampler, Shape
from protovox.fewshot.methods.base import Method, Task
from protovox.progress import progress

# The encoder's input for some rows, on its device. The generator is for augmentation.
Inputs = Callable[[Rows, np.random.Generator], Any]
# A further loss from those rows and their embeddings, such as that of a second task.
ExtraLoss = Callable[[Rows, Tensor], Tensor]


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train, with Adam."""

    shape: Shape = field(default_factory=Shape)
    steps: int = 300
    episodes_per_step: int = 1
    learning_rate: float = 1e-3
    halve_every: int | None = None  # steps
    clip_norm: float | None = None
    autocast: torch.dtype | None = None  # of the encoder; the method always runs in fp32
    unlabelled: int = 0  # of each class's shots, so many are shown without their label


class TrainingLoop:
    """Lowers a `loss` with Adam.

    All that is random in a step follows from the seed and the step's number, so a run that is resumed from
    `state()` equals an unbroken one.
    """

    def __init__(self, modules: nn.Module, schedule: Schedule, seed: int = 0) -> None:
        self.modules, self.schedule, self.seed = modules, schedule, seed
        self.parameters = [value for value in modules.parameters() if value.requires_grad]
        self.optimiser = torch.optim.Adam(self.parameters, schedule.learning_rate, fused=True)
        self.losses: list[float] = []  # one for each step so far

    def loss(self, random: np.random.Generator, device: torch.device) -> Tensor:
        """Draw a batch, and return its loss."""
        raise NotImplementedError

    def run(self, until: int | None = None, description: str = "Training") -> None:
        """Train up to step `until`, or to the end, and leave the modules in evaluation mode.

        Without a `description`, no progress is shown.
        """
        steps = range(len(self.losses), self.schedule.steps if until is None else until)
        device = self.parameters[0].device
        self.modules.train()
        with (
            progress(description, len(steps), shown=bool(description)) as advance,
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.enable_grad(),
        ):
            for step in steps:
                self.losses.append(self._step(step, device))
                advance(1)
        self.modules.eval()

    def state(self) -> dict[str, Tensor]:
        """Return all that resuming needs, as tensors that safetensors can store."""
        state = {f"weights.{name}": value for name, value in self.modules.state_dict().items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            state |= {f"adam.{number}.{name}": value for name, value in moments.items()}
        state["losses"] = torch.tensor(self.losses, dtype=torch.float64)
        return {key: each.cpu().clone(memory_format=torch.contiguous_format) for key, each in state.items()}

    def resume(self, state: Mapping[str, Tensor]) -> None:
        """Take up the training where `state` left it."""
        self.modules.load_state_dict({name: state[f"weights.{name}"] for name in self.modules.state_dict()})
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in state.items():
            if key.startswith("adam."):
                _, number, name = key.split(".")
                # Fused Adam needs each moment laid out in memory as its parameter is.
                like = value if name == "step" else self.parameters[int(number)]
                moments.setdefault(int(number), {})[name] = torch.empty_like(like).copy_(value)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.losses = state["losses"].tolist()

    def _step(self, step: int, device: torch.device) -> float:
        schedule = self.schedule
        random = np.random.default_rng([self.seed, step])
        torch.manual_seed(int(random.integers(2**63)))
        loss = self.loss(random, device)
        self.optimiser.zero_grad()
        loss.backward()
        if schedule.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters, schedule.clip_norm)
        halvings = step // schedule.halve_every if schedule.halve_every else 0
        self.optimiser.param_groups[0]["lr"] = schedule.learning_rate / 2**halvings
        self.optimiser.step()
        return loss.item()


class Trainer(TrainingLoop):
    """Trains an encoder and a method on episodes. For cached embeddings, the encoder is `nn.Identity()`."""

    def __init__(
        self,
        encoder: nn.Module,
        method: Method,
        inputs: Inputs,
        sampler: Sampler,
        schedule: Schedule,
        seed: int = 0,
        extra_loss: ExtraLoss | None = None,  # if a module, its parameters are trained and saved too
    ) -> None:
        self.encoder, self.method, self.inputs, self.sampler = encoder, method, inputs, sampler
        self.extra_loss = extra_loss
        modules = nn.ModuleDict({"encoder": encoder, "method": method})
        if isinstance(extra_loss, nn.Module):
            modules["extra"] = extra_loss
        super().__init__(modules, schedule, seed)

    def loss(self, random: np.random.Generator, device: torch.device) -> Tensor:
        """Draw episodes, and return the method's loss on them, with any extra loss."""
        schedule = self.schedule
        episodes = self.sampler.draw(schedule.shape, schedule.episodes_per_step, random, repeat=True)
        if (episodes.query == ABSENT).all():
            raise InputError("Training needs two or more clips of each class. Add clips.")
        rows = np.union1d(episodes.support, episodes.query[episodes.query != ABSENT])
        is_mixed = schedule.autocast not in (None, torch.float32)
        with torch.autocast(device.type, schedule.autocast, enabled=is_mixed):
            embeddings = self.encoder(self.inputs(rows, random)).float()
        loss = self.method.loss(*episode_task(episodes, embeddings, rows, schedule.unlabelled))
        if self.extra_loss is not None:
            loss = loss + self.extra_loss(rows, embeddings)
        return loss


def episode_task(
    episodes: Episodes, embeddings: Tensor, rows: Rows | None = None, unlabelled: int = 0
) -> tuple[Task, Tensor]:
    """Gather the episodes' embeddings and each query's way, from those of the sorted `rows` or of all."""

    def gather(wanted: Rows) -> Tensor:
        places = wanted.clip(0) if rows is None else np.searchsorted(rows, wanted)
        index = torch.from_numpy(places.ravel()).to(embeddings.device)
        return embeddings.index_select(0, index).view(*wanted.shape, -1)

    ways = np.arange(episodes.query.shape[1])[:, None]
    targets = torch.from_numpy(np.where(episodes.query == ABSENT, ABSENT, ways)).flatten(1)
    support, shots = gather(episodes.support), episodes.support.shape[2] - unlabelled
    task = Task.of(support[:, :, :shots], gather(episodes.query))
    if unlabelled:
        task = replace(task, unlabelled=support[:, :, shots:].flatten(1, 2))
    return task, targets.to(embeddings.device)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make modules whose first weights follow from the seed, and leave torch's generator as it was."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield
