"""Parquet files: a table, perhaps with audio, or with embeddings and the settings of their encoder."""

import json
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from protovox.corpus.arrays import UNEVEN_EMBEDDINGS, audio_column, embedding_column
from protovox.corpus.corpus import check_rows
from protovox.corpus.embeddings import BLOCK, HELD_BYTES, Embeddings, OnDisk, Rows, Values
from protovox.corpus.stored import row_path
from protovox.errors import InputError
from protovox.storage.atomic import StrPath, atomic_file
from protovox.storage.formats import check_version
from protovox.text import quoted

FORMAT_VERSION = 1
_KEY = b"protovox"
_DESCRIPTION = [field.name for field in fields(Embeddings) if field.name != "stored"]
_CLIPS_IN_GROUP = 100  # Parquet reads and writes a group of rows as a whole
_READERS = 2  # threads that decode embeddings while the caller works on earlier ones
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def write_parquet(table: pd.DataFrame, embedding: Embeddings | None, path: StrPath) -> None:
    """Write a table, and any embeddings as a `vector` column with the layers side by side."""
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
    """Read the table and its embeddings, which stay in the file if they are many."""
    with _opened(path) as file:
        count, schema = file.metadata.num_rows, file.schema_arrow
        check_rows(count, path)
        header = json.loads((schema.metadata or {}).get(_KEY, "null"))
        if header is not None:
            check_version(header, FORMAT_VERSION, path)
        column = embedding_column(field.name for field in schema if _is_embedding(field.type))
        if column is None or not count:
            return _with_row_paths(file.read(), path), None
        table = _with_row_paths(file.read([name for name in schema.names if name != column]), path)
        described: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in (header or {}).get("embedding", {}).items()
        }
        layers = len(described.get("layers", [0]))
        size = len(next(file.iter_batches(1, columns=[column])).column(0).flatten())
        stored = OnDisk(_Column(path, column, layers, size).read, np.arange(count), layers, size // layers)
        return table, Embeddings(stored if 4 * size * count > HELD_BYTES else stored.load(), **described)


def read_shard(path: Path) -> pd.DataFrame:
    """Read one of the files of a dataset. Any embeddings stay in the table."""
    with _opened(path) as file:
        check_rows(file.metadata.num_rows, path)
        return _with_row_paths(file.read(), path)


def to_frame(table: pa.Table, origin: object, features: Mapping[str, Any]) -> pd.DataFrame:
    """Convert an Arrow table, with the names in place of the numbers of each Hugging Face `ClassLabel`."""
    frame = table.drop_columns(_other_media(table.schema, features)).to_pandas()
    for name, feature in features.items():
        if name in frame and isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            names = dict(enumerate(feature["names"])) | {-1: "", None: ""}  # -1 hides a test set's labels
            numbers = table[name].to_pylist()
            for number in set(numbers) - names.keys():
                raise InputError(
                    f"{origin}, row {numbers.index(number) + 1}: {quoted(name)} is {number}, but its "
                    f"ClassLabel has only {len(feature['names'])} names. Give it all the names."
                )
            frame[name] = [names[number] for number in numbers]
    return frame


def _features(schema: pa.Schema) -> dict[str, Any]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return dict(described.get("info", {}).get("features") or {})


def _other_media(schema: pa.Schema, features: Mapping[str, Any]) -> list[str]:
    """Find the columns of images and the like, whose records look like those of audio."""
    kinds = {name: feature.get("_type") for name, feature in features.items() if isinstance(feature, dict)}
    return [
        field.name for field in schema if _is_record(field) and kinds.get(field.name) not in (None, "Audio")
    ]


def _is_record(field: pa.Field) -> bool:
    return pa.types.is_struct(field.type) and {"bytes", "path"} <= {inner.name for inner in field.type}


def _bytes_column(schema: pa.Schema, path: Path) -> str | None:
    """Find the column that holds the clips as the bytes of audio files, if there is one."""
    others = _other_media(schema, _features(schema))
    records = [field.name for field in schema if _is_record(field) and field.name not in others]
    name = audio_column(schema.names, records, path)
    is_binary = name is not None and schema.field(name).type in (pa.binary(), pa.large_binary())
    return name if is_binary or name in records else None


def _contents_and_names(table: pa.Table, column: str) -> tuple[pa.ChunkedArray, list[str]]:
    contents, names = table[column], [None] * len(table)
    if pa.types.is_struct(contents.type):
        fields = dict(zip((field.name for field in contents.type), contents.flatten(), strict=True))
        contents, names = fields["bytes"], fields["path"].to_pylist()
    if column != "path" and "path" in table.schema.names:
        names = table["path"].to_pylist()
    return contents, ["" if name is None else str(name) for name in names]


def _with_row_paths(table: pa.Table, path: Path) -> pd.DataFrame:
    """Convert a file's table, and give each clip whose audio is inside the file a path that leads to it."""
    frame = to_frame(table, path, _features(table.schema))
    if (column := _bytes_column(table.schema, path)) is None:
        return frame
    contents, names = _contents_and_names(table, column)
    inside = enumerate(zip(contents.is_valid().to_pylist(), names, strict=True))
    paths = [row_path(path, row, name) if is_inside else name for row, (is_inside, name) in inside]
    return frame.rename(columns={column: "audio"}).assign(path=paths)


def has_audio(path: Path) -> bool:
    """Tell whether a file holds audio of its own, as opposed to audio that Protovox stored for a manifest."""
    with _opened(path) as file:
        return _KEY not in (file.schema_arrow.metadata or {}) and bool(_bytes_column(file.schema_arrow, path))


def read_audio(path: Path, rows: Collection[int]) -> dict[int, tuple[bytes | None, str]]:
    """Read the audio and the name in these rows. Groups of rows that hold none of them are not read."""
    found: dict[int, tuple[bytes | None, str]] = {}
    with _opened(path) as file:
        column, start = _bytes_column(file.schema_arrow, path), 0
        if column is None:
            return found
        for group in range(file.num_row_groups):
            span = range(start, start := start + file.metadata.row_group(group).num_rows)
            if wanted := [row for row in span if row in rows]:
                table = file.read_row_group(group, list({column, "path"} & set(file.schema_arrow.names)))
                contents, names = _contents_and_names(table, column)
                found |= {
                    row: (contents[row - span.start].as_py(), names[row - span.start]) for row in wanted
                }
    return found


def write_audio(clips: Iterable[tuple[bytes, str]], path: StrPath) -> None:
    """Write the bytes and names of audio files as Hugging Face does, with only a few in memory at once."""
    record = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    schema = pa.schema([("audio", record)], {_KEY: json.dumps({"format_version": FORMAT_VERSION})})
    records = ({"bytes": content, "path": name} for content, name in clips)
    with atomic_file(path) as partial, pq.ParquetWriter(partial, schema, use_dictionary=False) as file:
        while group := list(islice(records, _CLIPS_IN_GROUP)):
            file.write_table(pa.table({"audio": pa.array(group, record)}, schema=schema))


def _is_embedding(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


@contextmanager
def _opened(path: Path, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, metadata=metadata, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not Parquet: {error}") from error


class _Column:
    """A file's embeddings, checked as they are read."""

    def __init__(self, path: Path, name: str, layers: int, size: int) -> None:
        self._path, self._name, self._layers, self._size = path, name, layers, size
        self._written = path.stat().st_mtime_ns

    def read(self, rows: Rows) -> Iterator[Values]:
        """Groups of about a block, as Protovox writes them, are decoded in threads, and only if wanted."""
        with _opened(self._path) as file:
            if self._path.stat().st_mtime_ns != self._written:
                raise InputError(f"{self._path} changed while it was in use. Run again.")
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            if len(sizes) < 2 or max(sizes) != BLOCK:
                yield from self._blocks(file, rows, None, 0)
                return
            ends, ahead = np.cumsum(sizes), deque[Future[list[Values]]]()

            def decode(group: int) -> list[Values]:
                with _opened(self._path, file.metadata) as own:
                    return list(self._blocks(own, rows, [group], ends[group] - sizes[group]))

            with ThreadPoolExecutor(_READERS) as threads:
                for group in np.unique(np.searchsorted(ends, rows, "right")).tolist():
                    ahead.append(threads.submit(decode, group))
                    if len(ahead) > _READERS:
                        yield from ahead.popleft().result()
                while ahead:
                    yield from ahead.popleft().result()

    def _blocks(
        self, file: pq.ParquetFile, rows: Rows, groups: list[int] | None, start: int
    ) -> Iterator[Values]:
        for batch in file.iter_batches(BLOCK, groups, [self._name], use_threads=False):
            wanted = rows[slice(*np.searchsorted(rows, [start, start + len(batch)]))]
            if len(wanted):
                yield self._checked(batch.column(0), start)[wanted - start]
            start += len(batch)

    def _checked(self, cells: pa.Array, start: int) -> Values:
        if not self._size or cells.null_count or cells.value_lengths().unique().to_pylist() != [self._size]:
            raise InputError(f"{self._path}: {UNEVEN_EMBEDDINGS}")
        values = cells.flatten().to_numpy(zero_copy_only=False).astype(np.float32, copy=False)
        values = values.reshape(len(cells), self._layers, -1)
        for row in np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))[:1]:
            raise InputError(f"{self._path}, row {start + row + 1}: the embedding holds NaN or infinity.")
        return values
