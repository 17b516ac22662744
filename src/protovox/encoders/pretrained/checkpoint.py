"""Find a pretrained model's files, by name or folder. Only JSON and safetensors are read."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open

from protovox.errors import InputError
from protovox.progress import notice

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"


def read_config(model: str) -> dict[str, Any]:
    """Read the model's `config.json`."""
    return _read_json(_fetch(model, "config.json"))


def read_generation_config(model: str) -> dict[str, Any]:
    """Read the model's `generation_config.json`, which names the special tokens of its decoder."""
    return _read_json(_fetch(model, "generation_config.json"))


def tokenizer_files(model: str) -> list[Path]:
    """Find the model's `tokenizer.json`, or else its `vocab.json` and `merges.txt`."""
    first = _fetch(model, "tokenizer.json", "vocab.json")
    return [first] if first.name == "tokenizer.json" else [first, _fetch(model, "merges.txt")]


def read_weights(model: str, rename: Callable[[str], str | None]) -> dict[str, torch.Tensor]:
    """Read the tensors to which `rename` gives a name. Shards without any are not downloaded."""
    first = _fetch(model, _WEIGHTS, _INDEX)
    files = [first]
    if first.name == _INDEX:
        shards = {shard for key, shard in _read_json(first)["weight_map"].items() if rename(key)}
        files = [_fetch(model, shard) for shard in sorted(shards)]
    weights: dict[str, torch.Tensor] = {}
    for file in files:
        try:
            with safe_open(file, "pt") as tensors:
                keys = tensors.keys()
                weights |= {name: tensors.get_tensor(key) for key in keys if (name := rename(key))}
        except SafetensorError as error:
            raise InputError(f"{file} is damaged ({error}). Delete it and fetch the model again.") from error
    return weights


def weights_digest(weights: Mapping[str, torch.Tensor], design: str) -> str:
    """Return a digest of the weights, and of whatever else about the design they do not show."""
    digest = hashlib.sha256(design.encode())
    for name in sorted(weights):
        digest.update(weights[name].cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is damaged ({error}). Delete it and fetch the model again.") from error


def _fetch(model: str, *names: str) -> Path:
    """The first of the files that the model has. The network is used only if none is on disk."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise InputError(
            f"The model folder {model} has no {names[0]}. Save the model there with `save_pretrained`; "
            "weights must be safetensors, as pickled ones (.bin, .pt) are never loaded."
        )
    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(model, name), str):
                return Path(cached)
    except ValueError as error:
        raise InputError(f'"{model}" is neither a folder nor a name such as openai/whisper-base.') from error
    notice(f"{names[0]} of {model} is not on this machine yet; fetching it.")
    for name in names:
        try:
            return Path(hf_hub_download(model, name))
        except Exception as error:  # the hub passes on its HTTP client's errors, which differ by version
            failure = error
    raise InputError(
        f"Could not download {names[0]} of {model} ({type(failure).__name__}). Check the name and the "
        f"network, or download config.json and model.safetensors from https://huggingface.co/{model} "
        "on another machine, and give their folder as --encoder."
    ) from failure
