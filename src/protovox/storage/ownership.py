"""Which files Protovox wrote, and so may replace.

A CSV or WAV file has no room for a signature, so the digest of each output is kept outside its bytes: in an
extended attribute, or in a list in the user's state folder where the file system has no such attributes.
Neither lies in the cache, which may be cleared. A file that was edited since is the user's.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

_ATTRIBUTE = "user.protovox.sha256"


def claim(files: Iterable[Path]) -> None:
    """Record that Protovox wrote these files, as they are now. They may be renamed afterwards."""
    unmarked = []
    for file in files:
        digest = _digest(file)
        try:
            os.setxattr(file, _ATTRIBUTE, digest)
        except (AttributeError, OSError):
            unmarked.append(digest + b"\n")
    if unmarked:
        with suppress(OSError):  # without the record, a later run merely declines to replace them
            _ledger().parent.mkdir(parents=True, exist_ok=True)
            with _ledger().open("ab") as ledger:
                ledger.write(b"\n" + b"".join(unmarked))


def foreign(paths: Iterable[Path]) -> list[Path]:
    """Return those of the paths where something lies that Protovox did not write."""
    listed: set[bytes] = set()
    with suppress(OSError):
        listed = set(_ledger().read_bytes().split())
    return [path for path in paths if os.path.lexists(path) and not _is_ours(path, listed)]


def _is_ours(path: Path, listed: set[bytes]) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    digest = _digest(path)
    with suppress(AttributeError, OSError):
        return digest in listed or os.getxattr(path, _ATTRIBUTE) == digest
    return False


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _ledger() -> Path:
    return user_state_path("protovox") / "written.txt"
