"""Outputs that appear whole or not at all, and never replace a file that Protovox did not write.

check_outputs([out / "report.json", out / "clips.csv"])  # before the long work
with atomic_folder(out) as stage:
    (stage / "report.json").write_text(...)
"""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from protovox.errors import InputError
from protovox.storage.ownership import claim, foreign
from protovox.text import listed

StrPath = str | os.PathLike[str]

_STAGE = ".protovox-partial-"


def check_outputs(files: Iterable[StrPath], *, inputs: Iterable[object] = ()) -> None:
    """Raise an `InputError` unless all these files can be written. Creates nothing.

    `inputs` are the run's sources; those that are paths are never replaced, whoever wrote them.
    """
    paths = [_absolute(file) for file in files]
    sources = {_absolute(source) for source in inputs if isinstance(source, str | os.PathLike)}
    sources |= {source / "metadata.csv" for source in sources}
    for folder in {path.parent for path in paths}:
        with _explained(folder):
            base = _nearest_existing(folder)
        if not base.is_dir():
            raise InputError(f"Cannot write to {folder}: {base} is a file. Choose another --out.")
        if not os.access(base, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write to {folder}: {base} is read-only. Choose another --out.")
    for path in paths:
        with _explained(path):
            if path.is_dir():
                raise InputError(f"{path} is a folder, but the output is a file. Choose another --out.")
            if path in sources and path.exists():
                raise InputError(f"{path} is an input of this run. Choose another --out.")
    _refuse_foreign(paths)


def with_companion(out: StrPath, word: str) -> tuple[Path, Path]:
    """Name an output and the second file that goes with it, as `kept.csv` and `kept.dropped.csv`."""
    path = Path(out)
    return path, path.parent / f"{path.stem}.{word}{path.suffix}"


@contextmanager
def atomic_folder(folder: StrPath, *, replaces: Iterable[str] = ()) -> Iterator[Path]:
    """Yields an empty folder; all that is written in it moves into `folder` if the block ends without error.

    Other files in `folder` stay, except Protovox's own earlier ones that match a glob in `replaces`.
    """
    folder = _absolute(folder)
    with _explained(folder), ExitStack() as stack:
        base = _nearest_existing(folder)
        with _locked(base):
            _sweep(base)
            stage = base / f"{_STAGE}{secrets.token_hex(6)}"
            stage.mkdir()
            stack.callback(shutil.rmtree, stage, ignore_errors=True)
            stack.enter_context(_locked(stage))
        content = stage / "content"
        content.mkdir()
        yield content
        _publish(content, folder, replaces)


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yields a path to write to, with the same name; it becomes `path` if the block ends without error."""
    path = _absolute(path)
    with atomic_folder(path.parent) as stage:
        yield stage / path.name


def _publish(content: Path, folder: Path, replaces: Iterable[str]) -> None:
    files = sorted(path for path in content.rglob("*") if path.is_file())
    claim(files)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if not folder.exists():
        with suppress(OSError):  # unless another run has made it meanwhile
            content.rename(folder)
            return
    with _locked(folder):
        targets = [folder / file.relative_to(content) for file in files]
        _refuse_foreign(targets)
        matched = {path for glob in replaces for path in folder.glob(glob) if _STAGE not in str(path)}
        stale = matched.difference(targets)
        for parent in {target.parent for target in targets}:
            parent.mkdir(parents=True, exist_ok=True)
        # Deepest first, so that a manifest arrives after the audio that it lists.
        for file, target in sorted(zip(files, targets, strict=True), key=lambda pair: -len(pair[1].parts)):
            file.replace(target)
        for path in stale.difference(foreign(stale)):
            path.unlink()


def _refuse_foreign(paths: list[Path]) -> None:
    with _explained(paths[0].parent if paths else Path()):
        others = foreign(paths)
    if others:
        raise InputError(
            f"Will not replace {listed(others)}: not written by Protovox, or edited since. "
            "Choose another --out, or move that away."
        )


def _sweep(folder: Path) -> None:
    """Remove what killed runs left. A live run holds a lock on its stage."""
    for stage in folder.glob(f"{_STAGE}*"):
        with suppress(OSError), _locked(stage, wait=False) as held:
            if held:
                shutil.rmtree(stage)


@contextmanager
def _locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock is held. Windows and some network drives cannot lock a folder."""
    with ExitStack() as stack:
        held = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
        yield held


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"Cannot write to {path}: {reason}. Fix that, or choose another --out.") from error


def _absolute(path: StrPath) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())
