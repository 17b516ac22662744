"""A WaveGAN on disk: `wavegan.json`, and one checkpoint for each generator."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.errors import InputError
from protovox.generation.wavegan.networks import LATENTS, Generator
from protovox.generation.wavegan.trainer import Settings, Trainer, restore
from protovox.storage.atomic import atomic_file
from protovox.storage.formats import check_version, json_bytes

FORMAT_VERSION = 1
DESCRIPTION = "wavegan.json"
_BATCH = 16  # clips generated at once


@dataclass(frozen=True)
class Description:
    """What is fixed when a training starts."""

    settings: Settings
    seed: int
    classes: list[str]
    clips: list[int]  # of each class
    peaks: list[float]  # the median of each class's clips, which generated ones are scaled to
    speakers: list[str]  # empty unless every clip named its speaker
    audio_digest: str

    @property
    def groups(self) -> list[list[int]]:
        """Return the class numbers of each generator."""
        numbers = list(range(len(self.classes)))
        return [numbers] if self.settings.conditional else [[number] for number in numbers]


@dataclass(frozen=True)
class ModelFolder:
    """The folder of a WaveGAN, whose generators are numbered as `Description.groups`."""

    path: Path
    description: Description

    @classmethod
    def open(cls, path: Path) -> "ModelFolder":
        """Read the description in a folder, or raise an `InputError`."""
        file = path / DESCRIPTION
        if not file.is_file():
            raise InputError(f"{path} has no {DESCRIPTION}. Give the --out of `protovox wavegan train`.")
        with _intact(file):
            stored = json.loads(file.read_bytes())
            check_version(stored, FORMAT_VERSION, file)
            del stored["format_version"]
            description = Description(**stored | {"settings": Settings(**stored["settings"])})
            if not len(description.classes) == len(description.clips) == len(description.peaks) > 0:
                raise ValueError
        return cls(path, description)

    def checkpoint(self, group: int) -> Path:
        """Return the path of a generator's checkpoint."""
        return self.path / f"checkpoint-{group + 1}.safetensors"

    def save(self, group: int, trainer: Trainer) -> None:
        """Write a generator's checkpoint and, the first time, the description."""
        if not (self.path / DESCRIPTION).exists():
            with atomic_file(self.path / DESCRIPTION) as partial:
                partial.write_bytes(json_bytes({"format_version": FORMAT_VERSION} | asdict(self.description)))
        with atomic_file(self.checkpoint(group)) as partial:
            save_file({name: value.cpu() for name, value in trainer.state().items()}, partial)

    def resume(self, group: int, trainer: Trainer) -> None:
        """Bring the trainer to a generator's checkpoint, if there is one."""
        if self.checkpoint(group).exists():
            with _intact(self.checkpoint(group)):
                trainer.restore(self._read(group, ""))

    def losses(self, group: int) -> NDArray[np.float32]:
        """Return the Wasserstein distance and the penalty of each step so far. Shape: (steps, 2)."""
        if not self.checkpoint(group).exists():
            return np.empty((0, 2), dtype=np.float32)
        with _intact(self.checkpoint(group)):
            return self._read(group, "losses")[""].numpy()

    def steps(self) -> list[int]:
        """Return how many steps each generator has been trained for."""
        return [len(self.losses(group)) for group in range(len(self.description.groups))]

    def sample(
        self, counts: Mapping[int, int], seed: int, device: torch.device
    ) -> Iterator[tuple[int, Waveform]]:
        """Generate so many clips of each class number. Asking for more leaves the first ones unchanged."""
        about = self.description
        for group, members in enumerate(about.groups):
            if not any(counts.get(number) for number in members):
                continue
            with _intact(self.checkpoint(group)), torch.device("meta"):
                generator = Generator(about.settings.width, len(members))
                generator.load_state_dict(self._read(group, "averaged."), assign=True)
            generator.requires_grad_(False).to(device)
            for label, number in enumerate(members):
                rng = np.random.default_rng([seed, number])
                for left in range(counts.get(number, 0), 0, -_BATCH):
                    latents = torch.from_numpy(rng.random((min(left, _BATCH), LATENTS), np.float32) * 2 - 1)
                    chunks = generator(latents.to(device), torch.full([len(latents)], label, device=device))
                    for chunk in chunks.cpu().numpy():
                        yield number, restore(chunk, about.settings.emphasis, about.peaks[number])

    def _read(self, group: int, prefix: str) -> dict[str, Tensor]:
        with torch.device("cpu"), safe_open(self.checkpoint(group), "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118 (not a dict)
            return {name.removeprefix(prefix): file.get_tensor(name).clone() for name in names}


@contextmanager
def _intact(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{file} is missing or damaged. Restore it, or train into a new --out.") from error
