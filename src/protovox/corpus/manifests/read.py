"""Chooses the reader for a manifest."""

from pathlib import Path
from typing import Any

import pandas as pd

from protovox.corpus.listing import Listing
from protovox.corpus.manifests.delimited import read_delimited
from protovox.corpus.manifests.records import read_records
from protovox.errors import InputError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")  # of a folder's metadata, in order of preference

_REFUSED = {
    (".pkl", ".pickle"): "is a pickle, which can run code when loaded. Save the table as CSV or Parquet",
    (".xls", ".ods", ".numbers"): "is in a spreadsheet format that is not read. Save it as xlsx or CSV",
    (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"): "is an archive. Unpack it first",
}


def read_manifest(path: Path) -> Listing:
    """Read a manifest of any format, with its columns as they are written."""
    suffix = path.suffix.lower()
    for suffixes, reason in _REFUSED.items():
        if suffix in suffixes:
            raise InputError(f"{path} {reason}.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1" or suffix == ".parquet":
        from protovox.corpus.parquet import read_parquet

        table, embedding = read_parquet(path)
        table = table.reset_index([name for name in table.index.names if name and name not in table])
        columns = {str(name).strip(): _cells(values) for name, values in table.items()}
        if embedding is not None and not columns:
            columns = {"path": [""] * len(embedding)}
        return Listing(str(path), path.parent, columns, embedding=embedding)
    if magic == b"PK\x03\x04" or suffix == ".xlsx":
        from protovox.corpus.manifests.workbook import read_workbook

        return read_workbook(path)
    listing = read_records(path) if suffix in (".jsonl", ".ndjson", ".json") else read_delimited(path)
    listing.manifest = path
    return listing


def _cells(column: pd.Series) -> list[Any]:
    """A 32-bit number keeps its type, and so its short spelling."""
    return list(column.array) if column.dtype.kind == "f" else column.tolist()
