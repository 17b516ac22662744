"""Turns whatever a user gives as a corpus into a `Listing` with the standard columns."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from protovox.audio.files import is_audio_name
from protovox.corpus.arrays import is_dataset, listing_in_memory
from protovox.corpus.columns import standardise
from protovox.corpus.corpus import Corpus
from protovox.corpus.folders import read_folder
from protovox.corpus.layouts.audformat import is_audformat_table, read_audformat
from protovox.corpus.layouts.huggingface import read_dataset
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.read import read_manifest
from protovox.corpus.paths import absolute
from protovox.errors import InputError
from protovox.storage.switch import recover
from protovox.text import printable

Source = Any  # a path, a list of audio files, a `Corpus`, a data frame, or a mapping of columns


def is_path(source: Source) -> bool:
    """Tell whether a corpus is given as a path, and not as data in memory."""
    return isinstance(source, str | os.PathLike)


def read_listing(source: Source, name: str, label: str | None) -> Listing:
    """Read a corpus of any kind. `name` is for messages, and `label` is the column of `--label`."""
    if isinstance(source, Corpus):
        columns = {column: values.tolist() for column, values in source.table.items()}
        notes = list(source.notes)
        return Listing(printable(name), Path.cwd(), columns, None, notes, source.embedding, corpus=source)
    if isinstance(source, list | tuple) and all(map(is_path, source)):
        source = {"path": source}
    try:
        if is_dataset(source):
            listing = read_dataset(source)
        elif isinstance(source, pd.DataFrame | Mapping):
            listing = listing_in_memory(source)
            listing.origin = f"The table of {printable(name)}"
        elif is_path(source):
            listing = _read_path(source, label)
        else:
            raise InputError(
                f"A corpus is a path, a data frame or a mapping of columns, not {type(source).__name__}. "
                'Give audio in memory as {"audio": [samples, ...], "rate": 16000, "label": [...]}.'
            )
    except OSError as error:
        raise InputError(f"Cannot read {printable(error.filename or source)}: {error.strerror}.") from error
    if not listing.is_tree:
        standardise(listing, label)
    listing.fill("path", (f"{name}#{row}" for row in range(len(listing))))
    return listing


def _read_path(source: str | os.PathLike[str], label: str | None) -> Listing:
    path = absolute(source)
    recover(path if path.is_dir() else path.parent)
    if not os.fspath(source) or not path.exists():
        raise InputError(
            f"{printable(source) or 'An empty path'} does not exist. Give a manifest or a folder of audio."
        )
    if path.is_dir():
        return read_folder(path, label)
    if not path.is_file():
        raise InputError(f"{printable(source)} is a pipe or a device. Save the manifest to a file.")
    if is_audio_name(path.name):
        return Listing(printable(path), path.parent, {"path": [str(path)]})
    if path.name in ("wav.scp", "db.yaml"):
        return read_folder(path.parent, label)
    return read_audformat(path.parent, label, path) if is_audformat_table(path) else read_manifest(path)
