"""Embeddings kept between runs. Whatever goes wrong here costs only recomputation."""

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from protovox.audio.clip import Waveform
from protovox.errors import InputError
from protovox.progress import notice
from protovox.text import printable

DEFAULT_LIMIT_GB = 5.0
_WAIT_S, _BRIEF_WAIT_S = 20.0, 0.1  # for another process's lock; briefly if the file has just failed
# SQLite's WAL mode needs shared memory, which a network folder lacks, so the cache uses a rollback journal.
# Under an exclusive lock, a cache that was written in WAL mode can be converted even there.
_LEAVE_WAL = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE;"
_CREATE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, checksum INTEGER, data BLOB)"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_failing: set[Path] = set()  # the caches that could not be used at the last attempt
_DROP_OLDEST = """DELETE FROM vectors WHERE rowid = (SELECT MIN(rowid) FROM vectors) AND ? < (
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size)"""


def cache_file() -> Path:
    """Return the database's path, in `PROTOVOX_CACHE` or else in the user's cache folder."""
    folder = os.environ.get("PROTOVOX_CACHE") or user_cache_path("protovox", appauthor=False)
    return Path(folder).expanduser() / "vectors-1.sqlite"


def limit_bytes() -> int:
    """Return the size, from `PROTOVOX_CACHE_GB`, above which the oldest embeddings are dropped."""
    text = os.environ.get("PROTOVOX_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(text) * 1e9)
    except (ValueError, OverflowError):
        raise InputError(f'PROTOVOX_CACHE_GB is "{text}". Set it to a number of gigabytes.') from None


def size_bytes() -> int:
    """Return the room that the cache takes on disk."""
    return sum(file.stat().st_size for file in _files())


def clear() -> None:
    """Delete the cached embeddings, and nothing else in their folder."""
    for file in _files():
        file.unlink(missing_ok=True)


def _files() -> list[Path]:
    return list(cache_file().parent.glob(cache_file().name + "*"))


class EmbeddingCache:
    """This stores embeddings under an encoder's settings and the audio's samples.

    With `cached=False` among the settings it holds nothing.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._salt = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        self._limit = limit_bytes()
        self._database: sqlite3.Connection | None = None
        self._file = cache_file()
        if settings.get("cached", True):
            for _ in range(2):  # a damaged file is deleted by the first attempt
                with self._forgiving():
                    self._open()
                if self._database is not None or self._file in _failing:
                    break

    def _open(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(self._file, timeout=0)) as database:
            database.executescript(_LEAVE_WAL)  # fails while an older Protovox has the file open
        self._database = sqlite3.connect(
            self._file, timeout=_BRIEF_WAIT_S if self._file in _failing else _WAIT_S
        )
        self._database.executescript(f"PRAGMA synchronous = NORMAL; {_CREATE}")
        _failing.discard(self._file)

    def key(self, samples: Waveform) -> bytes:
        """Return the digest of the settings and this audio."""
        digest = self._salt.copy()
        digest.update(np.ascontiguousarray(samples).data)
        return digest.digest()

    def get(self, key: bytes) -> NDArray[np.float32] | None:
        """Return the flat embedding, if it is there and intact."""
        with self._forgiving():
            if self._database is not None:
                query = "SELECT CAST(checksum AS INTEGER), CAST(data AS BLOB) FROM vectors WHERE key = ?"
                checksum, data = self._database.execute(query, (key,)).fetchone() or (None, None)
                if data and zlib.crc32(key + data) == checksum:
                    return np.frombuffer(data, dtype=np.float32)
        return None

    def put(self, embeddings: Mapping[bytes, NDArray[np.float32]]) -> None:
        """Store the embeddings, and drop the oldest ones beyond the limit."""
        blobs = {key: embedding.tobytes() for key, embedding in embeddings.items()}
        rows = [(key, zlib.crc32(key + data), data) for key, data in blobs.items()]
        with self._forgiving():
            if (database := self._database) is not None:
                with database:
                    database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
                    while database.execute(_DROP_OLDEST, (self._limit,)).rowcount:
                        pass

    def close(self) -> None:
        """Close the database. After that, nothing is found or stored."""
        if self._database is not None:
            with suppress(sqlite3.Error):
                self._database.close()
            self._database = None

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """Go on without the cache if it is full, locked or unwritable. Delete it only if it is damaged."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.close()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                with suppress(OSError):
                    clear()
                    return
            if self._file not in _failing:
                _failing.add(self._file)
                notice(
                    f"Going on without the embedding cache in {printable(self._file.parent)} ({error}). "
                    "If this recurs, set PROTOVOX_CACHE to a writable folder on a local disk."
                )
