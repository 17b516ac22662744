"""Where vectors go as they are encoded: into memory or, for a large corpus, a temporary file."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from protovox.corpus.embeddings import BLOCK, HELD_BYTES, OnDisk, Rows, Values
from protovox.errors import InputError


class EmbeddingBuffer:
    """The file has no name, so it goes with the process. It lies in `folder`, as /tmp may be memory."""

    def __init__(self, count: int, layers: int, width: int, folder: Path | None) -> None:
        self._shape, self._row_bytes, self._folder = (count, layers, width), 4 * layers * width, folder
        self._held = np.empty(self._shape, np.float32) if count * self._row_bytes <= HELD_BYTES else None
        if self._held is None:
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)

    def put(self, rows: Iterable[int], vector: Values) -> None:
        """Give these rows one vector."""
        for row in rows:
            if self._held is not None:
                self._held[row] = vector.reshape(self._shape[1:])
                continue
            try:
                self._file.seek(row * self._row_bytes)
                if self._file.write(vector.tobytes()) != self._row_bytes:
                    raise OSError("only part of a vector was written")
            except OSError as error:
                raise InputError(
                    f"The vectors need {self._shape[0] * self._row_bytes / 1e9:.1f} GB in "
                    f"{self._folder or tempfile.gettempdir()} ({error}). Set PROTOVOX_CACHE to a larger disk."
                ) from error

    @property
    def vectors(self) -> Values | OnDisk:
        count, layers, width = self._shape
        return OnDisk(self._read, np.arange(count), layers, width) if self._held is None else self._held

    def _read(self, rows: Rows) -> Iterator[Values]:
        for start in range(0, len(rows), BLOCK):
            wanted = rows[start : start + BLOCK].tolist()
            block = np.empty((len(wanted), *self._shape[1:]), np.float32)
            for row, vector in zip(wanted, block, strict=True):
                self._file.seek(row * self._row_bytes)
                self._file.readinto(vector.data)
            yield block
