"""Hugging Face datasets: the objects, folders of Parquet shards, and what `save_to_disk` writes.

The `datasets` library is never imported. Its data is read as Arrow tables, so audio stays as it was stored.
Every folder passes through here, so the Parquet reader is only imported once it is needed.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from protovox.corpus.arrays import listing_in_memory
from protovox.corpus.corpus import check_rows
from protovox.corpus.listing import Listing
from protovox.corpus.names import split_of
from protovox.errors import InputError
from protovox.text import counted, listed

_SHARD = re.compile(r"(?P<split>.+)-\d{5}-of-(?P<count>\d{5})(-\w+)?")


def read_dataset(source: Any) -> Listing:
    """Read a `Dataset`, or a `DatasetDict` with each clip's split."""
    parts = source.items() if isinstance(source, Mapping) else [("", source)]
    return _joined([(str(split), _frame_of_dataset(dataset)) for split, dataset in parts], "The dataset")


def _frame_of_dataset(dataset: Any) -> pd.DataFrame:
    from protovox.corpus.parquet import to_frame

    if not hasattr(dataset, "__len__"):
        raise InputError("A streaming dataset has no end to count to. Load it without streaming=True.")
    check_rows(len(dataset), "The dataset")
    features = dataset.features.to_dict()
    if dataset.format["type"] != "custom":
        return to_frame(dataset.with_format("arrow")[:], "The dataset", features)
    # A transform that was set on the dataset may change the audio, so it has to run.
    table = pd.DataFrame({name: pd.Series(list(cells), dtype=object) for name, cells in dataset[:].items()})
    coded = [
        name
        for name in table.columns.intersection(list(features))
        if pd.api.types.infer_dtype(table[name]) == "integer"
    ]
    named = to_frame(pa.table({name: table[name].tolist() for name in coded}), "The dataset", features)
    return table.assign(**dict(named.items()))


def find_dataset(folder: Path, *, anywhere: bool = False) -> Listing | None:
    """Read the dataset in a folder, if there is one.

    Shards are looked for where the Hub puts them. With `anywhere`, which is for folders without audio files,
    all the Parquet files with audio count, whatever their names and places.
    """
    if (folder / "dataset_dict.json").is_file() or (
        (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()
    ):
        return _read_saved(folder)
    found = (
        folder.rglob("*.parquet") if anywhere else [*folder.glob("*.parquet"), *folder.glob("data/*.parquet")]
    )
    files = [
        file for file in sorted(found) if not any(part[0] == "." for part in file.relative_to(folder).parts)
    ]
    shards = [file for file in files if _SHARD.fullmatch(file.stem)]
    if anywhere and not shards:
        from protovox.corpus.parquet import has_audio

        shards = list(filter(has_audio, files))
    return _read_shards(folder, shards) if shards else None


def _read_shards(folder: Path, shards: list[Path]) -> Listing:
    from protovox.corpus.parquet import read_shard

    places = [_place(folder, shard) for shard in shards]
    if len(configurations := sorted({configuration for configuration, _ in places})) > 1:
        raise InputError(
            f"{folder} holds several configurations of a dataset, which may repeat each other's clips: "
            f"{listed(str(path.relative_to(folder)) for path in configurations)}. Give the folder of one."
        )
    parts: list[tuple[str, pd.DataFrame]] = []
    for shard, (_, split) in zip(shards, places, strict=True):
        parts.append((split, read_shard(shard)))
        check_rows(sum(len(table) for _, table in parts), folder)
    listing = _joined(parts, str(folder))
    listing.folder = folder
    listing.notes.append(f"Recognised a Hugging Face dataset in {counted(len(shards), 'Parquet file')}.")
    named = [match for shard in shards if (match := _SHARD.fullmatch(shard.stem))]
    stated = {match["split"]: int(match["count"]) for match in named}
    if (lacking := sum(stated.values()) - len(named)) > 0:
        listing.notes.append(f"By their names, {counted(lacking, 'further shard')} should be there.")
    return listing


def _place(folder: Path, shard: Path) -> tuple[Path, str]:
    """Find a shard's configuration and split, as in `en/test-00000-of-00002` or `en/test/0000`."""
    match = _SHARD.fullmatch(shard.stem)
    split = match["split"] if match else shard.stem if split_of(shard.stem) else ""
    if shard.parent != folder and (split_of(shard.parent.name) or shard.stem.isdigit()):
        return shard.parent.parent, split if split_of(split) else shard.parent.name
    return shard.parent, split


def _read_saved(folder: Path) -> Listing:
    """Read the Arrow files that `save_to_disk` wrote for a `Dataset` or a `DatasetDict`."""
    from protovox.corpus.parquet import to_frame

    parts = []
    try:
        several = folder / "dataset_dict.json"
        for split in json.loads(several.read_bytes())["splits"] if several.is_file() else [""]:
            features = json.loads((folder / split / "dataset_info.json").read_bytes())["features"]
            for entry in json.loads((folder / split / "state.json").read_bytes())["_data_files"]:
                with (folder / split / entry["filename"]).open("rb") as file:
                    parts.append((split, to_frame(pa.ipc.open_stream(file).read_all(), folder, features)))
    except InputError:
        raise
    except (pa.ArrowException, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is damaged, or was not written by save_to_disk: {error}") from error
    listing = _joined(parts, str(folder))
    listing.folder = folder
    listing.notes.append("Recognised a saved Hugging Face dataset.")
    return listing


def _joined(parts: list[tuple[str, pd.DataFrame]], origin: str) -> Listing:
    tables = [table if "split" in table or not split else table.assign(split=split) for split, table in parts]
    listing = listing_in_memory(pd.concat(tables, ignore_index=True) if tables else {"path": []})
    listing.origin = origin
    return listing
