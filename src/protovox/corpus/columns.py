"""Turns columns as people name and fill them into the standard ones."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protovox.corpus.aliases import find_column, rename_columns
from protovox.corpus.arrays import take_arrays, take_embeddings
from protovox.corpus.corpus import check_rows
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.speechbrain import may_count_samples, samples_to_seconds
from protovox.corpus.names import SEXES, SPLITS, key
from protovox.corpus.paths import PathFinder
from protovox.corpus.relocation import relocate
from protovox.corpus.stored import names_audio
from protovox.corpus.times import read_times
from protovox.errors import InputError
from protovox.text import listed, quoted

__all__ = ["as_text", "find_column", "name_and_locate", "standardise"]

_INVISIBLE = " \t\r\n\xa0\u200b\u202f\u3000\ufeff"
_SPREADSHEET_ERRORS = {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!"}


def standardise(listing: Listing, label: str | None) -> None:
    """Give the columns their standard names, make them text, and make paths absolute."""
    check_rows(len(listing), listing.origin)
    if not len(listing):
        raise InputError(f"{listing.origin} lists no clips.")
    take_arrays(listing)
    take_embeddings(listing)
    name_and_locate(listing, label)
    columns = listing.columns
    for name in {"label", "speaker"}.intersection(columns):
        for error in _SPREADSHEET_ERRORS.intersection(columns[name]):
            place = listing.place(columns[name].index(error))
            raise InputError(f"{place}: the {name} is {error}, a spreadsheet's error. Correct it.")
    read_times(listing)
    for name, spellings in (("sex", SEXES), ("split", SPLITS)):
        if name in columns:
            standard = {value: spellings.get(key(value), value) for value in set(columns[name])}
            columns[name] = [standard[value] for value in columns[name]]


def name_and_locate(listing: Listing, label: str | None) -> None:
    """Do what depends on the manifest itself, so that the rows of several manifests can then be joined."""
    listing.columns = {
        name: [cell.strip(_INVISIBLE) if type(cell) is str else as_text(cell) for cell in cells]  # for speed
        for name, cells in listing.columns.items()
    }
    in_samples = may_count_samples(listing)
    rename_columns(listing, label)
    _locate(listing)
    if in_samples:
        samples_to_seconds(listing)


def as_text(value: Any) -> str:
    """Give a cell as text: "" for a missing one, and "3" for the 3.0 that a gap in a column makes of 3."""
    if isinstance(value, str):
        return str(value).strip(_INVISIBLE)
    if isinstance(value, bytes):
        return as_text(value.decode(errors="replace"))
    if pd.isna(value) is True:
        return ""
    if getattr(value, "ndim", None) == 0:
        value = value if isinstance(value, np.floating) else value.item()
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def _locate(listing: Listing) -> None:
    columns = listing.columns
    if listing.arrays is not None:
        return
    finder = PathFinder(listing.folder)
    if listing.manifest and listing.embedding is None:
        _seek_audio(listing, listing.manifest, finder)
    if "path" not in columns and listing.embedding is None:
        raise InputError(
            f"{listing.origin} has no column of audio files, only {listed(columns)}. Call one path."
        )
    if listing.embedding is None and "" in columns["path"]:
        raise InputError(f"{listing.place(columns['path'].index(''))} names no file. Fill or delete it.")
    if "path" in columns:
        # Beside embeddings, a path may be a mere name.
        is_name = (lambda path: not names_audio(path)) if listing.embedding else (lambda path: False)
        columns["path"] = [path if is_name(path) else finder.locate(path) for path in columns["path"]]
    for name in {"source", "named_after"}.intersection(columns):
        columns[name] = [(names_audio(path) and finder.existing(path)) or path for path in columns[name]]
    if finder.moved:
        listing.notes.append(f"Found the files of Windows paths such as {quoted(finder.moved)} beside it.")


def _seek_audio(listing: Listing, manifest: Path, finder: PathFinder) -> None:
    """Find the audio of a list that gives only ids, or paths from another folder."""
    name = listing.id_column()
    written = listing.columns[name] if name else [""]
    if "" in written:
        return
    if found := relocate(manifest, written, finder):
        listing.notes.append(f"Found the audio elsewhere: {quoted(written[0])} is {quoted(found[0])}.")
    elif name != "path" and not any(map(finder.audio, written)):
        raise InputError(
            f"{manifest} lists clips such as {quoted(written[0])}, but no audio of those names is in or "
            "below its folder. Put the list beside the audio, or write the paths into it."
        )
    listing.columns["path"] = found or written
    if name and name != "path":
        del listing.columns[name]
