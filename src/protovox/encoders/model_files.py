"""The two files of a model that `fit` makes: a JSON description and its tensors."""

import hashlib
import json
from collections.abc import Mapping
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


def is_model(folder: StrPath) -> bool:
    """Tell whether this is a folder that `fit` made."""
    recover(Path(folder).expanduser())
    return Path(folder).expanduser().is_dir() and (Path(folder).expanduser() / DESCRIPTION).is_file()


def write_model(
    folder: StrPath, description: Mapping[str, Any], tensors: Mapping[str, Tensor], page: str | None = None
) -> None:
    """Write a model's files into the folder, with a checksum that ties them together."""
    copies = {key: each.cpu().clone(memory_format=torch.contiguous_format) for key, each in tensors.items()}
    content = safetensors.torch.save(copies)
    stored = {"format_version": FORMAT_VERSION, **description}
    stored["checksum"] = _checksum(stored, content)
    with atomic_folder(folder, replaces=[PAGE]) as stage:
        if page is not None:
            (stage / PAGE).write_bytes(page.encode())
        (stage / TENSORS).write_bytes(content)
        (stage / DESCRIPTION).write_text(json.dumps(stored, indent=2, allow_nan=False) + "\n")


def read_model(folder: StrPath) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return what `write_model` was given, or raise an `InputError` if the files are damaged."""
    path, name = Path(folder).expanduser(), printable(folder)
    damaged = f"The model in {name} is damaged: {{}}. Copy it again, or fit it again."
    if not is_model(path):
        raise InputError(f"{name} is not a model: it has no {DESCRIPTION}. Give a folder that `fit` made.")
    try:
        stored = json.loads((path / DESCRIPTION).read_bytes())
        check_version(stored, FORMAT_VERSION, printable(path / DESCRIPTION))
        content = (path / TENSORS).read_bytes()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(damaged.replace("{}", f"{DESCRIPTION} is not JSON")) from error
    except OSError as error:
        raise InputError(damaged.replace("{}", f"{Path(error.filename).name}: {error.strerror}")) from error
    if stored.pop("checksum", None) != _checksum(stored, content):
        raise InputError(damaged.replace("{}", "its files are cut short, edited, or of different models"))
    if stored["format_version"] == 1:
        stored["recipe"]["trims_noise"] = False
    return stored, safetensors.torch.load(content)


def section(tensors: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """Return the tensors called `name.*`, without that prefix."""
    return {key[len(name) + 1 :]: value for key, value in tensors.items() if key.startswith(f"{name}.")}


def _checksum(description: Mapping[str, Any], content: bytes) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    digest.update(content)
    return digest.hexdigest()
