"""Columns that hold audio or embeddings instead of text."""

from collections.abc import Iterable, Mapping
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protovox.audio.clip import RATE
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.listing import Listing
from protovox.corpus.names import ALIASES, STANDARD, key
from protovox.corpus.paths import PathFinder
from protovox.errors import InputError
from protovox.text import listed, quoted

UNEVEN_EMBEDDINGS = "each embedding must be one list of numbers, all of one length."
_RATES = ("rate", "samplerate", "samplingrate", "sr")
_RECORDS = ({"bytes", "path"}, {"array", "sampling_rate"})  # the fields of Hugging Face's audio


def listing_in_memory(table: pd.DataFrame | Mapping[str, Any]) -> Listing:
    """Read a data frame or a mapping of columns, in which a single value stands for a whole column."""
    if isinstance(table, pd.DataFrame):
        if table.columns.has_duplicates:
            raise InputError("The data frame has two columns of one name. Rename one.")
        named = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(named) if named else table
    given = {str(name): values for name, values in table.items()}
    lists = {
        name: list(values.array if isinstance(values, pd.Series) and values.dtype.kind == "f" else values)
        for name, values in given.items()
        if hasattr(values, "__len__") and not isinstance(values, str) and getattr(values, "ndim", 1) != 0
    }
    if not isinstance(table, pd.DataFrame) and isinstance(next(iter(lists.get("audio", ())), None), Number):
        raise InputError("The audio column is one waveform. Give a list with a waveform for each clip.")
    lengths = {len(values) for values in lists.values()} or {1}
    if len(lengths) > 1:
        found = ", ".join(f"{quoted(name)} has {len(values):,}" for name, values in lists.items())
        raise InputError(f"The columns need one value for each clip, but {found}.")
    rows = lengths.pop()
    columns = {name: lists.get(name, [value] * rows) for name, value in given.items()}
    return Listing("The table", Path.cwd(), columns)


def is_dataset(source: object) -> bool:
    """Tell whether this is a Hugging Face dataset, or a mapping from splits to datasets."""
    parts = list(source.values()) if isinstance(source, Mapping) else [source]
    return bool(parts) and all(hasattr(part, "features") and hasattr(part, "with_format") for part in parts)


def audio_column(names: Iterable[str], with_records: Iterable[str], origin: object) -> str | None:
    """Choose the column with the clips' own audio: `audio`, or else the only one that holds audio records."""
    found = [name for name in names if key(name) == "audio"][:1]
    found = found or [name for name in with_records if STANDARD.get(key(name)) != "reference"]
    if len(found) > 1:
        raise InputError(f"{origin} has audio in {listed(found)}. Call the column to use audio.")
    return found[0] if found else None


def take_arrays(listing: Listing) -> None:
    """Move the audio out of the table, if it is there as arrays, bytes, audio records or decoders."""
    columns = listing.columns
    with_records = [name for name, cells in columns.items() if _holds_records(cells)]
    name = audio_column(columns, with_records, listing.origin)
    for other in with_records:
        if other != name and any(map(_holds_audio, columns[other])):
            del columns[other]
            listing.notes.append(f"Passed over the audio in column {quoted(other)}.")
        elif other != name:
            columns[other] = list(map(_name, columns[other]))
    if name is None or all(isinstance(cell, str | Path) or pd.isna(cell) is True for cell in columns[name]):
        return
    cells = columns.pop(name)
    columns.setdefault("path", list(map(_name, cells)))
    if not any(map(_holds_audio, cells)):  # the records name files, and another `path` may be out of date
        columns["path"] = [_name(cell) or path for cell, path in zip(cells, columns["path"], strict=True)]
        return
    rates = next((columns[name] for name in columns if key(name) in _RATES), [None] * len(cells))
    listing.arrays, finder = [], PathFinder(listing.folder)
    for row, cell in enumerate(cells):
        if _holds_audio(cell):
            listing.arrays.append(_audio(listing, row, cell, rates[row]))
        elif _name(cell):
            columns["path"][row] = finder.locate(_name(cell))
            listing.arrays.append((Path(columns["path"][row]), RATE))
        else:
            listing.arrays.append((b"", RATE))  # screening lists it with the other bad clips


def _holds_records(cells: list[Any]) -> bool:
    first = next((cell for cell in cells if cell is not None), None)
    is_record = isinstance(first, Mapping) and any(fields <= first.keys() for fields in _RECORDS)
    return is_record or hasattr(first, "get_all_samples")


def _holds_audio(cell: Any) -> bool:
    if isinstance(cell, Mapping):
        return cell.get("bytes") is not None or cell.get("array") is not None
    return not isinstance(cell, str | Path) and pd.isna(cell) is not True


def _name(cell: Any) -> str:
    if isinstance(cell, str | Path):
        return str(cell)
    path = (
        cell.get("path")
        if isinstance(cell, Mapping)
        else getattr(getattr(cell, "metadata", None), "path", "")
    )
    return str(path or "")


def _audio(listing: Listing, row: int, cell: Any, rate: Any) -> tuple[Any, int]:
    if hasattr(cell, "get_all_samples"):  # torchcodec's AudioDecoder
        try:
            decoded = cell.get_all_samples()
        except RuntimeError:
            return np.empty(0, np.float32), RATE  # screening lists it with the other bad clips
        cell, rate = decoded.data, decoded.sample_rate
    elif isinstance(cell, Mapping):
        rate = cell.get("sampling_rate", rate)
        cell = cell.get("bytes") if cell.get("array") is None else cell["array"]
    if isinstance(cell, bytes | bytearray):
        return bytes(cell), RATE
    if pd.isna(rate):
        raise InputError(f"{listing.place(row)}: audio in memory needs its sample rate. Add a rate column.")
    try:
        return as_numbers(cell), int(rate)
    except (TypeError, ValueError) as error:
        raise InputError(f"{listing.place(row)}: audio is an array, and rate a number. {error}") from error


def embedding_column(names: Iterable[str]) -> str | None:
    """Find the column that holds embeddings by its name, which is `vector` or an alias."""
    keys = {key(name): name for name in reversed(list(names))}
    return next((keys[alias] for alias in ALIASES["vector"].split() if alias in keys), None)


def take_embeddings(listing: Listing) -> None:
    """Move the embeddings in a `vector` column out of the table."""
    columns = listing.columns
    name = embedding_column(columns)
    if name is None or listing.embedding is not None or isinstance(columns[name][0], str):
        return
    cells = columns.pop(name)
    try:
        values = np.stack([as_numbers(cell) for cell in cells]).astype(np.float32, copy=False)
    except (TypeError, ValueError):
        values = np.empty(0, np.float32)
    if values.ndim != 2 or not values.size:
        raise InputError(f"{listing.origin}: {UNEVEN_EMBEDDINGS}")
    broken = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(broken):
        raise InputError(
            f"{listing.place(broken[0])}: the embedding holds NaN or infinity ({len(broken)} do)."
        )
    listing.embedding = Embeddings(values[:, None, :])
    columns.setdefault("path", [""] * len(cells))


def as_numbers(cell: Any) -> Any:
    """Turn a list, an array or a torch tensor into a NumPy array."""
    if hasattr(cell, "detach"):  # a torch tensor
        cell = cell.detach().cpu()
        cell = cell.float() if cell.is_floating_point() else cell
    return np.asarray(cell)
