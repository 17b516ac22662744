"""The two files of a model that `fit` makes, or of an encoder that `pretrain` makes: JSON and tensors."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from protovox.errors import InputError
from protovox.storage.atomic import StrPath, atomic_folder
from protovox.storage.formats import check_version
from protovox.storage.switch import recover
from protovox.text import printable

FORMAT_VERSION = 2
DESCRIPTION, TENSORS, PAGE = "model.json", "model.safetensors", "report.html"
UNFINISHED = "unfinished"  # the subfolder for the checkpoint of `pretrain`


@dataclass(frozen=True)
class Format:
    """What such a folder holds, and the command that makes it."""

    noun: str
    command: str
    description: str
    tensors: str
    version: int
    stale: str  # a glob of what a new one outdates


MODEL = Format("model", "fit", DESCRIPTION, TENSORS, FORMAT_VERSION, PAGE)
ENCODER = Format("encoder", "pretrain", "encoder.json", "encoder.safetensors", 1, f"{UNFINISHED}/*")


def is_model(folder: StrPath, kind: Format = MODEL) -> bool:
    """Tell whether this is a folder that the command of this kind made."""
    recover(Path(folder).expanduser())
    return Path(folder).expanduser().is_dir() and (Path(folder).expanduser() / kind.description).is_file()


def write_model(
    folder: StrPath,
    description: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    page: str | None = None,
    kind: Format = MODEL,
) -> None:
    """Write a model's files into the folder, with a checksum that ties them together."""
    copies = {key: each.cpu().clone(memory_format=torch.contiguous_format) for key, each in tensors.items()}
    content = safetensors.torch.save(copies)
    stored = {"format_version": kind.version, **description}
    stored["checksum"] = _checksum(stored, content)
    with atomic_folder(folder, replaces=[kind.stale]) as stage:
        if page is not None:
            (stage / PAGE).write_bytes(page.encode())
        (stage / kind.tensors).write_bytes(content)
        (stage / kind.description).write_text(json.dumps(stored, indent=2, allow_nan=False) + "\n")


def read_model(folder: StrPath, kind: Format = MODEL) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return what `write_model` was given, or raise an `InputError` if the files are damaged."""
    path, name = Path(folder).expanduser(), printable(folder)
    damaged = f"The {kind.noun} in {name} is damaged: {{}}. Copy it again, or {kind.command} it again."
    if not is_model(path, kind):
        raise InputError(
            f"{name} is not a model: it has no {kind.description}. Give a folder that `{kind.command}` made."
        )
    try:
        stored = json.loads((path / kind.description).read_bytes())
        check_version(stored, kind.version, printable(path / kind.description))
        content = (path / kind.tensors).read_bytes()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(damaged.replace("{}", f"{kind.description} is not JSON")) from error
    except OSError as error:
        raise InputError(damaged.replace("{}", f"{Path(error.filename).name}: {error.strerror}")) from error
    if stored.pop("checksum", None) != _checksum(stored, content):
        raise InputError(damaged.replace("{}", "its files are cut short, edited, or of different models"))
    if kind is MODEL and stored["format_version"] == 1:
        stored["recipe"]["trims_noise"] = False
    return stored, safetensors.torch.load(content)


def section(tensors: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """Return the tensors called `name.*`, without that prefix."""
    return {key[len(name) + 1 :]: value for key, value in tensors.items() if key.startswith(f"{name}.")}


def _checksum(description: Mapping[str, Any], content: bytes) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    digest.update(content)
    return digest.hexdigest()
