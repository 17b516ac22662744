"""Finds the files that the paths of a manifest mean."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.names import folded
from protovox.corpus.stored import names_audio, row_path, split_row_path

# Paths stay text here: pathlib is several times slower, and there may be a million rows.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113, PTH118, PTH208

_DRIVE = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def absolute(path: str | os.PathLike[str]) -> Path:
    """Make a path absolute. Links to folders are followed, but a link to a file keeps its name."""
    given = Path(os.path.expanduser(path))
    return given.resolve() if os.path.isdir(given) else given.parent.resolve() / given.name


def stem(name: str) -> str:
    """Give a name or path without its suffix, if that is the suffix of audio."""
    return name.rpartition(".")[0] if is_audio_name(name) else name


class ClipNames:
    """Audio files by their names, for lists that leave out the folder or the suffix."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths: dict[str, list[str]] = {}
        for path in paths:
            self._paths.setdefault(folded(stem(path.rpartition(os.sep)[2])), []).append(path)

    def find(self, written: str) -> list[str]:
        """Give the files whose paths end like this. The suffix and letter case count only among several."""
        name = written.replace("\\", "/").removeprefix("./")
        paths = self._paths.get(folded(stem(name.rpartition("/")[2])), [])
        if "/" in name:
            ending = folded(stem(name.lstrip("/")))
            paths = [path for path in paths if folded(stem(path)).replace(os.sep, "/").endswith(f"/{ending}")]
        if len(paths) > 1:
            own = os.sep + name.rpartition("/")[2]
            return [path for path in paths if path.endswith(own) or stem(path).endswith(own)] or paths
        return paths


class PathFinder:
    """Finds files from a folder. The path as written wins; then come the spellings that Windows accepts."""

    def __init__(self, folder: Path) -> None:
        self.moved = ""  # a path from another machine's drive, whose file was found here
        self._folder = str(folder)
        self._found: dict[str, str | None] = {}
        self._folders: dict[str, str | None] = {}
        self._entries: dict[str, dict[str, list[str]]] = {}

    def locate(self, written: str) -> str:
        """Give the absolute path of the file, or of where it should be."""
        return self.existing(written) or self._joined(written.replace("\\", "/"))

    def existing(self, written: str) -> str | None:
        """Give the absolute path of the file, or None if there is none."""
        if written not in self._found:
            self._found[written] = self._search(written)
        return self._found[written]

    def audio(self, written: str) -> str | None:
        """Find the audio file of this path or name, if there is one."""
        found = self.existing(written) if written and "\0" not in written else None
        return found if found and names_audio(found) else None

    def _joined(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, path))

    def _search(self, written: str) -> str | None:
        slashed = written.replace("\\", "/")
        expanded = os.path.expanduser(slashed) if slashed[:2] == "~/" else slashed
        for spelling in dict.fromkeys((written, slashed, expanded)):
            if os.path.isfile(path := self._joined(spelling)):
                return path
        if (inside := split_row_path(written)) and (file := self.existing(inside[0])):
            return row_path(file, *inside[1:])
        if not _DRIVE.match(written):
            return self._loosely(self._joined(slashed))
        parts = slashed.split("/")
        for first in range(1, len(parts)):
            if found := self._loosely(self._joined("/".join(parts[first:]))):
                self.moved = written
                return found
        return None

    def _loosely(self, path: str) -> str | None:
        """The one entry that differs only in letter case, in how accents are stored, or by a suffix."""
        if os.path.exists(path):
            return path
        parent, name = os.path.split(path)
        if name and parent not in self._folders:
            self._folders[parent] = self._loosely(parent)
        folder = self._folders[parent] if name else None
        if folder is None:
            return None
        if folder not in self._entries:
            entries = self._entries[folder] = {}
            with suppress(OSError):
                for entry in os.listdir(folder):
                    entries.setdefault(folded(entry), []).append(entry)
                    if is_audio_name(entry):
                        entries.setdefault(folded(entry.rpartition(".")[0]), []).append(entry)
        matches = self._entries[folder].get(folded(name), [])
        return os.path.join(folder, matches[0]) if len(matches) == 1 else None
