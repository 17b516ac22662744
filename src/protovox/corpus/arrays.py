"""Columns that hold audio or vectors instead of text."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protovox.audio.clip import RATE, BadAudio
from protovox.audio.decode import decode_bytes
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.listing import Listing
from protovox.corpus.names import ALIASES, key
from protovox.errors import InputError
from protovox.text import quoted

UNEVEN_VECTORS = "each vector must be one list of numbers, all of one length."
_RATES = ("rate", "samplerate", "samplingrate", "sr")


def listing_in_memory(table: pd.DataFrame | Mapping[str, Any]) -> Listing:
    """A data frame or a mapping of columns, in which a single value stands for a whole column."""
    if isinstance(table, pd.DataFrame):
        if table.columns.has_duplicates:
            raise InputError("The data frame has two columns of one name. Rename one.")
        named = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(named) if named else table
    given = {str(name): values for name, values in table.items()}
    lists = {
        name: list(values)
        for name, values in given.items()
        if hasattr(values, "__len__") and not isinstance(values, str) and getattr(values, "ndim", 1) != 0
    }
    lengths = {len(values) for values in lists.values()} or {1}
    if len(lengths) > 1:
        found = ", ".join(f"{quoted(name)} has {len(values):,}" for name, values in lists.items())
        raise InputError(f"The columns need one value for each clip, but {found}.")
    rows = lengths.pop()
    columns = {name: lists.get(name, [value] * rows) for name, value in given.items()}
    return Listing("The table", Path.cwd(), columns)


def take_arrays(listing: Listing) -> None:
    """Move an `audio` column of arrays, or of Hugging Face's audio records, out of the table."""
    columns = listing.columns
    name = next((name for name in columns if key(name) == "audio"), None)
    if name is None or all(isinstance(cell, str | Path) or pd.isna(cell) is True for cell in columns[name]):
        return
    cells = columns.pop(name)
    if all(isinstance(cell, Mapping) for cell in cells):
        columns.setdefault("path", [cell.get("path") for cell in cells])
        if all(cell.get("bytes") is None and cell.get("array") is None for cell in cells):
            return
    rates = next((columns[name] for name in columns if key(name) in _RATES), [None] * len(cells))
    listing.arrays = [_array(listing, row, cell, rates[row]) for row, cell in enumerate(cells)]
    columns.setdefault("path", [""] * len(cells))


def _array(listing: Listing, row: int, cell: Any, rate: Any) -> tuple[Any, int]:
    if isinstance(cell, Mapping):
        rate = cell.get("sampling_rate", rate)
        cell = cell.get("bytes") if cell.get("array") is None else cell["array"]
    try:
        if isinstance(cell, bytes):
            return decode_bytes(cell).samples, RATE
    except BadAudio:
        return np.empty(0, np.float32), RATE  # screening lists it with the other bad clips
    if pd.isna(rate):
        raise InputError(f"{listing.place(row)}: audio in memory needs its sample rate. Add a rate column.")
    try:
        return as_numbers(cell), int(rate)
    except (TypeError, ValueError) as error:
        raise InputError(f"{listing.place(row)}: audio is an array, and rate a number. {error}") from error


def vector_column(names: Iterable[str]) -> str | None:
    keys = {key(name): name for name in reversed(list(names))}
    return next((keys[alias] for alias in ALIASES["vector"].split() if alias in keys), None)


def take_vectors(listing: Listing) -> None:
    """Move a `vector` column out of the table."""
    columns = listing.columns
    name = vector_column(columns)
    if name is None or listing.embedding is not None or isinstance(columns[name][0], str):
        return
    cells = columns.pop(name)
    try:
        values = np.stack([as_numbers(cell) for cell in cells]).astype(np.float32, copy=False)
    except (TypeError, ValueError):
        values = np.empty(0, np.float32)
    if values.ndim != 2 or not values.size:
        raise InputError(f"{listing.origin}: {UNEVEN_VECTORS}")
    broken = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(broken):
        raise InputError(f"{listing.place(broken[0])}: the vector holds NaN or infinity ({len(broken)} do).")
    listing.embedding = Embeddings(values[:, None, :])
    columns.setdefault("path", [""] * len(cells))


def as_numbers(cell: Any) -> Any:
    if hasattr(cell, "detach"):  # a torch tensor
        cell = cell.detach().cpu()
        cell = cell.float() if cell.is_floating_point() else cell
    return np.asarray(cell)
