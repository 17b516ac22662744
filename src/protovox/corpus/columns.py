"""Columns as people name and fill them, to the standard ones."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from protovox.audio.files import is_audio_name
from protovox.corpus.arrays import take_arrays, take_vectors
from protovox.corpus.corpus import check_rows
from protovox.corpus.listing import Listing
from protovox.corpus.names import ALIASES, SEXES, SPLITS, key
from protovox.corpus.paths import PathFinder
from protovox.corpus.times import read_times
from protovox.errors import InputError
from protovox.text import listed, quoted

_INVISIBLE = " \t\r\n\xa0\u200b\u202f\u3000\ufeff"
_SPREADSHEET_ERRORS = {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!"}
_TRANSCRIPTS = ("text", "transcript", "transcription")


def standardise(listing: Listing, label: str | None) -> None:
    """Give the columns their standard names, make them text, and make paths absolute."""
    check_rows(len(listing), listing.origin)
    if not len(listing):
        raise InputError(f"{listing.origin} lists no clips.")
    take_arrays(listing)
    take_vectors(listing)
    listing.columns = {name: list(map(as_text, values)) for name, values in listing.columns.items()}
    _rename(listing, label)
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
    if "sentence" not in columns and (transcripts := _named(columns, _TRANSCRIPTS)):
        columns["sentence"] = list(columns[transcripts[0]])
    _locate(listing)


def as_text(value: Any) -> str:
    """A cell as text: "" for a missing one, and "3" for the 3.0 that a gap in a column makes of 3."""
    if isinstance(value, str):
        return str(value).strip(_INVISIBLE)
    if isinstance(value, bytes):
        return as_text(value.decode(errors="replace"))
    if pd.isna(value) is True:
        return ""
    if getattr(value, "ndim", None) == 0:
        value = value if isinstance(value, np.floating) else value.item()
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def find_column(columns: Iterable[str], wanted: str) -> str | None:
    """The column that a user means by this name: as typed, in another case, or by its standard name."""
    names = list(columns)
    standard = [name for name, aliases in ALIASES.items() if key(wanted) in aliases.split()]
    found = [wanted] if wanted in names else _named(names, [key(wanted)])
    found = found or [name for name in standard if name in names and name != "label"]
    return found[0] if found else None


def _named(columns: Iterable[str], aliases: Iterable[str]) -> list[str]:
    keys = {name: key(name) for name in columns}
    return [name for alias in aliases for name in keys if keys[name] == alias]


def _rename(listing: Listing, label: str | None) -> None:
    columns, renames = listing.columns, {}
    chosen = label and find_column(columns, label)
    for standard, aliases in ALIASES.items():
        found = _named(columns, aliases.split())
        if standard == "label" and chosen:
            found = found[:1] if found and key(found[0]) == "label" else []
        elif standard == "path" and found and key(found[0]) != "path":
            finder = PathFinder(listing.folder)  # a bare file name often stands beside the full path
            files = {finder.existing(columns[name][0]): name for name in reversed(found) if columns[name][0]}
            existing = [name for name in found if name in files.values() and files.get(None) != name]
            found = existing or [name for name in found if is_audio_name(columns[name][0])] or found
        if not found:
            continue
        exact = _named(found, [key(standard)])
        rivals = exact or (found if standard in ("label", "path") else found[:1])
        if any(columns[name] != columns[rivals[0]] for name in rivals):
            fix = (
                "Name one with --label" if standard == "label" and not exact else f"Call only one {standard}"
            )
            raise InputError(f"{listing.origin}: the {standard} could be in {listed(rivals)}. {fix}.")
        best = standard if standard in rivals else rivals[0]
        if standard in ("start", "end") and key(best).endswith("ms"):
            columns[best] = [value and f"{value} ms" for value in columns[best]]
        renames[best] = standard
    listing.columns = {renames.get(name, name): values for name, values in columns.items()}
    listing.notes += [
        f"Read column {quoted(old)} as {new}." for old, new in renames.items() if key(old) != key(new)
    ]


def _locate(listing: Listing) -> None:
    columns = listing.columns
    if listing.arrays is not None:
        return
    if "path" not in columns and listing.embedding is None:
        raise InputError(
            f"{listing.origin} has no column of audio files, only {listed(columns)}. Call one path."
        )
    if listing.embedding is None and "" in columns["path"]:
        raise InputError(f"{listing.place(columns['path'].index(''))} names no file. Fill or delete it.")
    finder = PathFinder(listing.folder)
    if "path" in columns:
        # Beside vectors, a path may be a mere name.
        is_name = (lambda path: not is_audio_name(path)) if listing.embedding else (lambda path: False)
        columns["path"] = [path if is_name(path) else finder.locate(path) for path in columns["path"]]
    for name in {"source", "named_after"}.intersection(columns):
        columns[name] = [(is_audio_name(path) and finder.existing(path)) or path for path in columns[name]]
    if finder.moved:
        listing.notes.append(f"Found the files of Windows paths such as {quoted(finder.moved)} beside it.")
