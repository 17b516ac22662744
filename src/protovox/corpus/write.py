"""Corpora and other tables to files. Each write is atomic, and replaces only Protovox's own files."""

import csv
import os
from pathlib import Path

import pandas as pd

from protovox.corpus.cells import protect
from protovox.corpus.corpus import Corpus
from protovox.corpus.parquet import write_parquet
from protovox.corpus.vectors import Embedding
from protovox.storage.atomic import StrPath, atomic_file


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    """Write UTF-8 CSV in which no text is a spreadsheet formula. Missing values are empty."""
    columns = [[_cell(name), *map(_cell, column.array)] for name, column in table.items()]
    with atomic_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if partial.suffix.lower() == ".tsv" else ",")
        writer.writerows(zip(*columns, strict=True))


def write_table(table: pd.DataFrame, path: StrPath) -> None:
    """Write CSV or, if the name asks for it, Parquet."""
    if Path(path).suffix.lower() == ".parquet":
        write_parquet(table, None, path)
    else:
        write_csv(table, path)


def write_manifest(corpus: Corpus | pd.DataFrame, path: StrPath) -> None:
    """Write a corpus or its table: as Parquet, with any vectors, if the name asks for it, else as CSV.

    Audio in or below the manifest's folder gets a relative path, so that the two can move together.
    """
    table = _portable(corpus.table if isinstance(corpus, Corpus) else corpus, path)
    if Path(path).suffix.lower() == ".parquet":
        write_parquet(table, corpus.embedding if isinstance(corpus, Corpus) else None, path)
    else:
        write_csv(table, path)


def write_vectors(corpus: Corpus, embedding: Embedding, path: StrPath) -> None:
    """Write Parquet: the corpus's table, and a `vector` column with all the layers side by side."""
    write_parquet(_portable(corpus.table, path), embedding, path)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return protect(value)
    return "" if pd.isna(value) is True else protect(str(value))


def _portable(table: pd.DataFrame, manifest: StrPath) -> pd.DataFrame:
    folder = os.path.join(Path(manifest).expanduser().resolve().parent, "")  # noqa: PTH118

    def relative(path: object) -> object:
        if not isinstance(path, str | Path) or not str(path).startswith(folder):
            return str(path) if isinstance(path, Path) else path
        name = str(path).removeprefix(folder).replace(os.sep, "/")
        return name if protect(name) == name.strip() else f"./{name}"

    columns = [name for name in ("path", "source", "named_after") if name in table]
    return table.assign(**{name: table[name].map(relative) for name in columns})
