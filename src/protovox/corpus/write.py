"""Writes corpora and other tables to files. Each write is atomic, and replaces only Protovox's own files."""

import csv
import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.audio.clip import Clip
from protovox.audio.mixing import as_frames
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.parquet import write_audio, write_parquet
from protovox.corpus.stored import row_path, split_row_path
from protovox.storage.atomic import StrPath, atomic_file, check_outputs, together
from protovox.text import protect

_ROWS_AT_ONCE = 50_000
_PATH_COLUMNS = ("path", "source", "named_after", "reference")


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    """Write UTF-8 CSV in which no text is a spreadsheet formula. Missing values are empty."""
    with atomic_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if partial.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(_cell, table.columns))
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = table.iloc[start : start + _ROWS_AT_ONCE]
            writer.writerows(zip(*(_cells(column) for _, column in part.items()), strict=True))


def write_table(table: pd.DataFrame, path: StrPath) -> None:
    """Write CSV or, if the name asks for it, Parquet."""
    if Path(path).suffix.lower() == ".parquet":
        write_parquet(table, None, path)
    else:
        write_csv(table, path)


def write_manifest(corpus: Corpus | pd.DataFrame, path: StrPath) -> None:
    """Write a corpus or its table: as Parquet, with any embeddings, if the name asks for it, else as CSV.

    Audio in or below the manifest's folder gets a relative path, so that the two can move together.
    Audio that is only in memory goes into a second file, which for `kept.csv` is `kept.csv.audio.parquet`.
    """
    with together(Path(path).parent):
        if isinstance(corpus, Corpus):
            check_outputs([path])  # or else a manifest that stays would be left with other audio
            companion = Path(f"{os.fspath(path)}.audio.parquet")
            (corpus,) = store_audio([corpus], companion, companion.name)
        table = _portable(corpus.table if isinstance(corpus, Corpus) else corpus, path)
        if Path(path).suffix.lower() == ".parquet":
            write_parquet(table, corpus.embedding if isinstance(corpus, Corpus) else None, path)
        else:
            write_csv(table, path)


def write_embeddings(corpus: Corpus, embedding: Embeddings, path: StrPath) -> None:
    """Write Parquet: the corpus's table, and a `vector` column with all the layers side by side."""
    write_parquet(_portable(corpus.table, path), embedding, path)


def store_audio(corpora: Sequence[Corpus], path: StrPath, link: str) -> list[Corpus]:
    """Write audio that is only in memory to a Parquet file, and give the corpora paths that lead there.

    `link` is how the manifests will name that file. If all the audio is in files, nothing is written.
    """
    recordings: dict[object, tuple[int, Clip, str]] = {}
    new_paths: list[list[str]] = []
    moved: dict[str, str] = {}
    for corpus in corpora:
        new_paths.append(paths := corpus.column("path").tolist() if corpus.clips else [])
        for row, (clip, old) in enumerate(zip(corpus.clips or (), paths, strict=True)):
            if not isinstance(clip.audio, Path) and not split_row_path(old):
                number, _, name = recordings.setdefault(clip.recording, (len(recordings), clip, old))
                paths[row] = row_path(link, number, name)
                moved.setdefault(old, paths[row])
    if not recordings:
        return list(corpora)
    write_audio(((_as_file(clip), name) for _, clip, name in recordings.values()), path)
    stored = []
    for corpus, paths in zip(corpora, new_paths, strict=True):
        linked = [name for name in _PATH_COLUMNS if name in corpus.table]
        columns = {name: [moved.get(cell, cell) for cell in corpus.column(name)] for name in linked}
        stored.append(
            replace(corpus, table=corpus.table.assign(**columns | {"path": paths or columns["path"]}))
        )
    return stored


def _as_file(clip: Clip) -> bytes:
    """Samples become WAV of 32-bit floats, with their own rate and channels, so that none of them changes."""
    if not isinstance(clip.audio, np.ndarray):
        return bytes(clip.audio)
    from scipy.io import wavfile

    wavfile.write(file := io.BytesIO(), clip.rate, as_frames(clip.audio))
    return file.getvalue()


def _cells(column: pd.Series) -> list[str]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return np.where(column.isna(), "", column.to_numpy().astype(str)).tolist()
    if pd.api.types.infer_dtype(column, skipna=False) != "string" or column.hasnans:
        return list(map(_cell, column.array))
    texts = column.tolist()
    changed = {text: safe for text in set(texts) if (safe := protect(text)) is not text}
    return [changed.get(text, text) for text in texts] if changed else texts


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

    columns = [name for name in _PATH_COLUMNS if name in table]
    return table.assign(**{name: table[name].map(relative) for name in columns})
