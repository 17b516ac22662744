"""Find a pretrained model's files, by name or folder. Only JSON and safetensors are read."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hub  # whose functions are imported on first use, with an HTTP client
import torch
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open

from protovox.errors import InputError
from protovox.progress import notice

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_MLX_WEIGHTS = ("weights.safetensors", "weights.npz")


def read_config(model: str) -> dict[str, Any]:
    """Read the model's `config.json`."""
    config = _read_json(_fetch(model, "config.json"))
    if "n_audio_state" in config and "d_model" not in config:  # MLX keeps OpenAI's own names for the sizes
        raise _mlx_error(model)
    return config


def read_generation_config(model: str) -> dict[str, Any]:
    """Read the model's `generation_config.json`, which names the special tokens of its decoder."""
    return _read_json(_fetch(model, "generation_config.json"))


def tokenizer_files(model: str) -> list[Path]:
    """Find the model's `tokenizer.json`, or else its `vocab.json` and `merges.txt`."""
    first = _fetch(model, "tokenizer.json", "vocab.json")
    return [first] if first.name == "tokenizer.json" else [first, _fetch(model, "merges.txt")]


def read_weights(model: str, rename: Callable[[str], str | None]) -> dict[str, torch.Tensor]:
    """Read the tensors to which `rename` gives a name. Shards without any are not downloaded."""
    try:
        first = _fetch(model, _WEIGHTS, _INDEX)
    except InputError as error:
        if _has(model, *_PICKLES):
            raise _pickle_error(model) from error
        if _has(model, *_MLX_WEIGHTS):
            raise _mlx_error(model) from error
        raise
    files = [first]
    if first.name == _INDEX:
        shards = {shard for key, shard in _read_json(first)["weight_map"].items() if rename(key)}
        files = [_fetch(model, shard) for shard in sorted(shards)]
    weights: dict[str, torch.Tensor] = {}
    for file in files:
        try:
            with safe_open(file, "pt") as tensors:
                if "encoder.blocks.0.mlp1.weight" in (keys := tensors.keys()):
                    raise _mlx_error(model)
                weights |= {name: tensors.get_tensor(key) for key in keys if (name := rename(key))}
        except SafetensorError as error:
            raise InputError(f"{file} is damaged ({error}). Delete it and fetch the model again.") from error
    return weights


def read_preprocessor_config(model: str) -> dict[str, Any]:
    """Return the model's `preprocessor_config.json`, which says how its audio is scaled."""
    return _read_json(_fetch(model, "preprocessor_config.json"))


def weights_digest(weights: Mapping[str, torch.Tensor], design: str) -> str:
    """Return a digest of the weights, and of whatever else about the design they do not show."""
    digest = hashlib.sha256(design.encode())
    for name in sorted(weights):
        digest.update(weights[name].cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _mlx_error(model: str) -> InputError:
    return InputError(
        f"{model} is in the format of Apple's MLX, but Protovox reads that of transformers. Give the "
        "model that it was converted from, such as openai/whisper-base or openai/whisper-large-v3-turbo."
    )


def _pickle_error(model: str) -> InputError:
    """Give code that converts a copy with the model's own class, so that its head and tokenizer are kept."""
    design = str((read_config(model).get("architectures") or [""])[0])
    design = design if design.isidentifier() else "AutoModel"
    if (folder := Path(model).expanduser()).is_dir():
        library, copy = "shutil", f"shutil.copytree({str(folder)!r}, 'converted')"
    else:
        library = "huggingface_hub"
        copy = f"huggingface_hub.snapshot_download({model!r}, local_dir='converted')"
    return InputError(
        f"Only pickled weights (pytorch_model.bin) of {model} were found. A pickle can run code, so Protovox "
        "never loads one. If you trust this model, convert it to safetensors in Python (with torch 2.6 or "
        f"later), and give the folder `converted` in its place:\n"
        f"    import {library}, transformers\n    {copy}\n"
        f"    transformers.{design}.from_pretrained('converted').save_pretrained('converted')"
    )


def _has(model: str, *names: str) -> bool:
    """Tell whether the model has one of these files, without downloading it."""
    if (folder := Path(model).expanduser()).is_dir():
        return any((folder / name).is_file() for name in names)
    with suppress(Exception):  # the hub cannot be reached
        return any(
            isinstance(hub.try_to_load_from_cache(model, n), str) or hub.file_exists(model, n) for n in names
        )
    return False


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is damaged ({error}). Delete it and fetch the model again.") from error


def _snapshot(model: str) -> Path | None:
    """The model's folder in the hub's cache. Asking the hub's library for it would take 0.2 s to import."""
    if re.fullmatch(r"[\w.-]+/[\w.-]+", model):
        folder = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
        with suppress(OSError, ValueError):
            return folder / "snapshots" / (folder / "refs" / "main").read_text()
    return None


def _fetch(model: str, *names: str) -> Path:
    """The first of the files that the model has. The network is used only if none is on disk."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise InputError(
            f"The model folder {model} has no {names[0]}. Give a folder that `save_pretrained` of "
            "transformers wrote, for the model and its processor, or a name such as openai/whisper-base."
        )
    if (snapshot := _snapshot(model)) and (snapshot / names[0]).is_file():
        return snapshot / names[0]
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        for name in names:
            if isinstance(cached := hub.try_to_load_from_cache(model, name), str):
                return Path(cached)
    except ValueError as error:
        raise InputError(f'"{model}" is neither a folder nor a name such as openai/whisper-base.') from error
    notice(f"{names[0]} of {model} is not on this machine yet; fetching it.")
    for name in names:
        try:
            return Path(hub.hf_hub_download(model, name))
        except Exception as error:  # the hub passes on its HTTP client's errors, which differ by version
            failure = error
    if isinstance(failure, EntryNotFoundError) and not isinstance(failure, LocalEntryNotFoundError):
        raise InputError(
            f"{model} has no {names[0]} on the hub. Choose a model in the format of transformers."
        ) from failure
    raise InputError(
        f"Could not download {names[0]} of {model} ({type(failure).__name__}). Check the name and the "
        f"network, or download its .json and .safetensors files from https://huggingface.co/{model} "
        "on another machine, and give their folder in place of the name."
    ) from failure
