"""Paths that name audio inside a Parquet file, such as `train.parquet#12/a.wav`.

The number is the row, counted from 0. The clip's own name follows if it has one, so that patterns and the
names of real clips work as they do for files. Such a path stays valid in any manifest that it is copied to.
"""

import os
import re

from protovox.audio.files import is_audio_name

_ROW = re.compile(r"(.+?\.parquet)#(\d+)(?:[\\/](.+))?", re.IGNORECASE | re.DOTALL)


def row_path(file: str | os.PathLike[str], row: int, name: str) -> str:
    """Make the path of the audio in one row of a Parquet file."""
    return os.sep.join([f"{os.fspath(file)}#{row}", *name_parts(name)])  # noqa: PTH118


def split_row_path(path: str) -> tuple[str, int, str] | None:
    """Give the file, row and name in such a path, or None for any other path."""
    match = _ROW.fullmatch(path) if "#" in path else None
    return (match[1], int(match[2]), match[3] or "") if match else None


def names_audio(path: str) -> bool:
    """Tell whether a path is written as that of an audio file, or of audio in a Parquet file."""
    return is_audio_name(path) or split_row_path(path) is not None


def name_parts(name: str) -> list[str]:
    """Split a clip's name into folders and file, without the parts that would lead elsewhere."""
    return [part for part in map(str.strip, re.split(r"[\\/]", name)) if part not in ("", ".", "..")]


def holder_exists(path: str) -> bool:
    """Tell whether the file that holds this path's audio exists."""
    inside = split_row_path(path)
    return os.path.isfile(path) or (inside is not None and os.path.isfile(inside[0]))  # noqa: PTH113 (faster)
