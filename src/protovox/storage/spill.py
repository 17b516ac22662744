"""Arrays that spill to disk, because together they may be larger than memory."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protovox.errors import InputError

HELD_BYTES = 2**26  # more than this go to disk
_ALIGNMENT = 16  # bytes, enough for any dtype


class SpillFile:
    """A temporary file of arrays. It has no name, so it goes with this object or with the process.

    It lies in `folder` if that can be written, because the system's temporary folder may be in memory.
    """

    def __init__(self, folder: Path) -> None:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder if folder.is_dir() and os.access(folder, os.W_OK) else tempfile.gettempdir()
        self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, array: NDArray[Any], offset: int) -> None:
        """Store the array's bytes from this byte of the file on."""
        try:
            self._file.seek(offset)
            if self._file.write(array.tobytes()) != array.nbytes:
                raise OSError("the disk is full")
        except OSError as error:
            raise InputError(
                f"There is no room in {self._folder} ({error}). Set PROTOVOX_CACHE to a larger disk."
            ) from error

    def read_rows(self, shape: tuple[int, ...], step: int, rows: NDArray[np.intp]) -> Iterator[NDArray[Any]]:
        """Read some rows of a file of float32 arrays of one shape, `step` rows at a time."""
        for start in range(0, len(rows), step):
            block = np.empty((min(step, len(rows) - start), *shape), np.float32)
            for row, array in zip(rows[start : start + step].tolist(), block, strict=True):
                self._file.seek(row * array.nbytes)
                self._file.readinto(array.data)
            yield block

    def mapped(self) -> mmap.mmap:
        """Map the whole file, so that the system reads its pages as they are used."""
        return mmap.mmap(self._file.fileno(), 0)


def spill_to_disk(arrays: Iterable[tuple[int, NDArray[Any]]], folder: Path) -> list[NDArray[Any]]:
    """Return the arrays in the order of their numbers. The first few stay in memory; the rest map a file."""
    held, places, file, room, end = {}, {}, None, HELD_BYTES, 0
    for number, array in arrays:
        if room >= 0 or not array.size:
            held[number], room = array, room - array.nbytes
            continue
        file = file or SpillFile(folder)
        file.write(array, end)
        places[number] = array.shape, array.dtype, end
        end += array.nbytes + -array.nbytes % _ALIGNMENT
    pages = file.mapped() if file else None
    held |= {number: np.ndarray(shape, dtype, pages, at) for number, (shape, dtype, at) in places.items()}
    return [held[number] for number in sorted(held)]
