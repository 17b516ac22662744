"""Parquet files: a table, perhaps with vectors and the settings of their encoder."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from protovox.corpus.limits import check_rows
from protovox.corpus.vectors import Embedding
from protovox.errors import InputError
from protovox.storage.atomic import StrPath, atomic_file
from protovox.storage.versions import check_version

FORMAT_VERSION = 1
_KEY = b"protovox"
_DESCRIPTION = [field.name for field in fields(Embedding) if field.name != "values"]


def write_parquet(table: pd.DataFrame, embedding: Embedding | None, path: StrPath) -> None:
    stored = pa.Table.from_pandas(table, preserve_index=False)
    header: dict[str, Any] = {"format_version": FORMAT_VERSION}
    if embedding is not None:
        header["embedding"] = {name: getattr(embedding, name) for name in _DESCRIPTION}
        flat = embedding.values.astype(np.float32, copy=False).ravel()
        vectors = pa.FixedSizeListArray.from_arrays(flat, int(np.prod(embedding.values.shape[1:])))
        stored = stored.append_column("vector", vectors)
    with atomic_file(path) as partial:
        stored = stored.replace_schema_metadata({_KEY: json.dumps(header)})
        pq.write_table(stored, partial, use_dictionary=list(table.columns))


def read_parquet(path: Path) -> tuple[pd.DataFrame, Embedding | None]:
    """The table, and the vectors if Protovox wrote them. A user's own `vector` column stays in the table."""
    try:
        with pq.ParquetFile(path) as file:
            check_rows(file.metadata.num_rows, path)
            stored = file.read()
        header = json.loads((stored.schema.metadata or {}).get(_KEY, "null"))
        if header is not None:
            check_version(header, FORMAT_VERSION, path)
        if header is None or "embedding" not in header or "vector" not in stored.column_names:
            return stored.to_pandas(), None
        described: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in header["embedding"].items()
        }
        flat = stored["vector"].combine_chunks().flatten().to_numpy(zero_copy_only=False, writable=True)
        values = flat.reshape(len(stored), len(described["layers"]), -1)
        return stored.drop_columns("vector").to_pandas(), Embedding(values, **described)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not Parquet: {error}") from error
