"""Finds a manifest's audio when its paths do not lead there from its own folder.

TTS lists give bare ids and keep the audio in `wavs/`, and recipes give paths from their root or from another
machine. One place is chosen for the whole list, so a missing file is never replaced by a namesake elsewhere.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.names import is_storage_name, key
from protovox.corpus.paths import ClipNames, PathFinder
from protovox.errors import InputError
from protovox.text import listed, quoted

PLACEHOLDER = re.compile(
    r"(\$\w+|\$?\{\w+\}|DUMMY\d*)[/\\]+"
)  # SpeechBrain's and VITS's, for the audio's root

_TRIED = 40  # rows by which a place is judged
_DEPTH = 5  # of the folders that are searched below the manifest
_MOST_FOLDERS = 20_000  # that are searched, in case the manifest lies in a home folder


def relocate(manifest: Path, written: list[str], finder: PathFinder) -> list[str] | None:
    """Give the paths of the audio if it lies elsewhere. Give None if it is where they say, or nowhere."""
    if _finds(finder, _spread(written)):
        return None
    folder = manifest.parent
    names = [name[match.end() :] if (match := PLACEHOLDER.match(name)) else name for name in written]
    names = [name.replace("\\", "/") for name in names]
    has_placeholder = bool(PLACEHOLDER.match(written[0]))
    # A folder's metadata speaks of that folder alone.
    above = [] if key(manifest.stem) == "metadata" and not has_placeholder else list(folder.parents[:3])
    if os.path.isabs(names[0]):  # noqa: PTH117
        for depth in range(names[0].count("/"), 1, -1):
            for root in map(PathFinder, (folder, *above[:1])):
                if _finds(root, [_tail(name, depth) for name in _spread(names)]):
                    return [root.locate(_tail(name, depth)) for name in names]
        return None
    roots = [folder, *above, *([Path.cwd()] if above else [])] if has_placeholder or "/" in names[0] else []
    for root in map(PathFinder, roots):
        if _finds(root, _spread(names)):
            return list(map(root.locate, names))
    if found := _below(manifest, names):
        return found
    for root in (PathFinder(parent / name) for parent in above[:1] for name in ("wavs", "wav")):
        if _finds(root, _spread(names)):
            return list(map(root.locate, names))
    if has_placeholder:
        raise InputError(
            f"{manifest} has paths such as {quoted(written[0])}, whose audio is not in or around its folder. "
            "Move the manifest into the audio's folder, or write that folder in place of the placeholder."
        )
    return None


def _spread(names: list[str]) -> list[str]:
    return names[:_TRIED] + names[_TRIED :: len(names) // _TRIED + 1]


def _tail(name: str, depth: int) -> str:
    return "/".join(name.split("/")[-depth:])


def _finds(finder: PathFinder, names: list[str]) -> bool:
    return any(path and not Path(path).is_dir() for path in map(finder.existing, names))


def _below(manifest: Path, names: list[str]) -> list[str] | None:
    """The files of these names in the subfolders. Among several, the list's namesake or `wavs` wins."""
    clips = ClipNames(_audio_files(manifest.parent))
    found = {name: clips.find(name) for name in set(names)}
    start = len(os.path.join(manifest.parent, ""))  # noqa: PTH118

    def top(path: str) -> str:
        return path[start:].partition(os.sep)[0]

    counts = Counter(name for paths in found.values() for name in set(map(top, paths)))
    if not counts:
        return None
    full = [name for name, count in counts.items() if 2 * count > sum(map(bool, found.values()))]
    own = [name for name in full if key(name) == key(manifest.stem)] or list(filter(is_storage_name, full))
    if len(own) == 1:
        found = {name: [path for path in paths if top(path) == own[0]] for name, paths in found.items()}
    for name in names:
        if len(found[name]) > 1:
            raise InputError(
                f"{manifest}: {quoted(name)} could be {listed((path[start:] for path in found[name]), 4)}. "
                "Give the folder of the audio as the corpus, or put that folder into the list's paths."
            )
    home = os.path.dirname(next(paths[0] for paths in found.values() if paths))  # noqa: PTH120
    return [found[name][0] if found[name] else f"{home}{os.sep}{_tail(name, 1)}" for name in names]


def _audio_files(folder: Path) -> Iterator[str]:
    deepest = str(folder).count(os.sep) + _DEPTH
    for parent, children, files in islice(os.walk(folder, followlinks=True), _MOST_FOLDERS):
        shown = sorted(name for name in children if not name.startswith((".", "__MACOSX")))
        children[:] = shown if parent.count(os.sep) < deepest else []
        yield from (parent + os.sep + name for name in sorted(files) if is_audio_name(name))
