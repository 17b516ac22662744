"""Arrays that are read at random, and may together be larger than memory."""

import mmap
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protovox.errors import InputError

HELD_BYTES = 2**26  # more than this go to disk
_ALIGNMENT = 16


def spill_to_disk(arrays: Iterable[tuple[int, NDArray[Any]]], folder: Path) -> list[NDArray[Any]]:
    """The arrays in the order of their numbers. The first few stay in memory, and the rest map a file.

    The file lies in `folder`, if that can be written, and has no name, so it goes when the arrays do.
    """
    arrays, held, room = iter(arrays), {}, HELD_BYTES
    for number, array in arrays:
        held[number], room = array, room - array.nbytes
        if room < 0:
            held |= _mapped(arrays, folder)
    return [held[number] for number in sorted(held)]


def _mapped(arrays: Iterable[tuple[int, NDArray[Any]]], folder: Path) -> dict[int, NDArray[Any]]:
    places = {}
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    folder = folder if os.access(folder, os.W_OK) else Path(tempfile.gettempdir())
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_ALIGNMENT))  # an empty file cannot be mapped
            for number, array in arrays:
                places[number] = array.shape, array.dtype, file.tell()
                file.write(array.tobytes() + bytes(-array.nbytes % _ALIGNMENT))
            file.flush()
            pages = mmap.mmap(file.fileno(), 0)
    except OSError as error:
        raise InputError(
            f"The clips to train on need room in {folder} ({error}). Set PROTOVOX_CACHE to a larger disk."
        ) from error
    return {
        number: np.ndarray(shape, dtype, pages, start) for number, (shape, dtype, start) in places.items()
    }
