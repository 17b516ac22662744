"""Parquet files: a table, perhaps with vectors and the settings of their encoder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from protovox.corpus.arrays import UNEVEN_VECTORS, vector_column
from protovox.corpus.corpus import check_rows
from protovox.corpus.embeddings import BLOCK, HELD_BYTES, Embeddings, OnDisk, Rows, Values
from protovox.errors import InputError
from protovox.storage.atomic import StrPath, atomic_file
from protovox.storage.formats import check_version

FORMAT_VERSION = 1
_KEY = b"protovox"
_DESCRIPTION = [field.name for field in fields(Embeddings) if field.name != "stored"]
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def write_parquet(table: pd.DataFrame, embedding: Embeddings | None, path: StrPath) -> None:
    stored = pa.Table.from_pandas(table, preserve_index=False)
    header: dict[str, Any] = {"format_version": FORMAT_VERSION}
    schema, parts = stored.schema, iter([stored])
    if embedding is not None:
        header["embedding"] = {name: getattr(embedding, name) for name in _DESCRIPTION}
        size = int(np.prod(embedding.shape[1:]))
        schema = schema.append(pa.field("vector", pa.list_(pa.float32(), size)))
        parts = (
            stored[rows].append_column(
                "vector", pa.FixedSizeListArray.from_arrays(block.values.astype(np.float32).ravel(), size)
            )
            for rows, block in embedding.blocks()
        )
    schema = schema.with_metadata({_KEY: json.dumps(header)})
    with atomic_file(path) as partial, pq.ParquetWriter(partial, schema, use_dictionary=list(table)) as file:
        for part in parts:
            file.write_table(part)


def read_parquet(path: Path) -> tuple[pd.DataFrame, Embeddings | None]:
    """The table, and its vectors, which stay in the file if they are many."""
    with _opened(path) as file:
        count, schema = file.metadata.num_rows, file.schema_arrow
        check_rows(count, path)
        header = json.loads((schema.metadata or {}).get(_KEY, "null"))
        if header is not None:
            check_version(header, FORMAT_VERSION, path)
        column = vector_column(field.name for field in schema if _is_vector(field.type))
        if column is None or not count:
            return file.read().to_pandas(), None
        table = file.read([name for name in schema.names if name != column]).to_pandas()
        described: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in (header or {}).get("embedding", {}).items()
        }
        layers = len(described.get("layers", [0]))
        size = len(next(file.iter_batches(1, columns=[column])).column(0).flatten())
        vectors = OnDisk(_Column(path, column, layers, size).read, np.arange(count), layers, size // layers)
        return table, Embeddings(vectors if 4 * size * count > HELD_BYTES else vectors.load(), **described)


def _is_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not Parquet: {error}") from error


class _Column:
    """A file's vectors, checked as they are read."""

    def __init__(self, path: Path, name: str, layers: int, size: int) -> None:
        self._path, self._name, self._layers, self._size = path, name, layers, size
        self._written = path.stat().st_mtime_ns

    def read(self, rows: Rows) -> Iterator[Values]:
        with _opened(self._path) as file:
            if self._path.stat().st_mtime_ns != self._written:
                raise InputError(f"{self._path} changed while it was in use. Run again.")
            start = 0
            for batch in file.iter_batches(BLOCK, columns=[self._name], use_threads=False):
                wanted = rows[slice(*np.searchsorted(rows, [start, start + len(batch)]))]
                if len(wanted):
                    yield self._checked(batch.column(0), start)[wanted - start]
                start += len(batch)

    def _checked(self, cells: pa.Array, start: int) -> Values:
        if not self._size or cells.null_count or cells.value_lengths().unique().to_pylist() != [self._size]:
            raise InputError(f"{self._path}: {UNEVEN_VECTORS}")
        values = cells.flatten().to_numpy(zero_copy_only=False).astype(np.float32, copy=False)
        values = values.reshape(len(cells), self._layers, -1)
        for row in np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))[:1]:
            raise InputError(f"{self._path}, row {start + row + 1}: the vector holds NaN or infinity.")
        return values
