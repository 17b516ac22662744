"""The user's own noises, talkers or impulse responses: one file, or a folder of them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from protovox.audio.clip import Clip, Waveform
from protovox.audio.decode import decode
from protovox.audio.files import is_audio_name
from protovox.errors import InputError
from protovox.text import printable


@dataclass(frozen=True)
class Sounds:
    """Audio files to draw from. Each is read when it is drawn, so the folder may be large."""

    root: Path
    files: tuple[Path, ...]

    @classmethod
    def find(cls, path: str) -> "Sounds":
        """List the audio files at any depth of a folder, and check that the first can be used."""
        root = Path(path).expanduser().resolve()
        found = (each for each in root.rglob("[!.]*") if is_audio_name(each.name) and each.is_file())
        files = tuple(sorted(found)) if root.is_dir() else (root,)
        if not files:
            raise InputError(
                f"{printable(path)} holds no audio files. Give an audio file or a folder of them."
            )
        _read(files[0], files[0].stat().st_mtime_ns)
        return cls(root, files)

    def draw(self, rng: np.random.Generator) -> tuple[str, Waveform]:
        """Return a random file's name and its audio."""
        file = self.files[rng.integers(len(self.files))]
        name = file.name if file == self.root else file.relative_to(self.root).as_posix()
        return name, _read(file, file.stat().st_mtime_ns)


@lru_cache(16)
def _read(file: Path, _changed: int) -> Waveform:
    samples = decode(Clip(file)).samples
    if not samples.any():
        raise InputError(f"{printable(file)} is silent, so it cannot alter a clip. Remove it.")
    return samples
