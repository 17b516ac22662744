"""Outputs that appear whole or not at all, and never replace a file that Protovox did not write.

check_outputs([out / "report.json", out / "clips.csv"])  # before the long work
with atomic_folder(out) as stage:
    (stage / "report.json").write_text(...)
"""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from protovox.errors import InputError
from protovox.storage.ownership import claim, foreign
from protovox.storage.switch import locked, recover, switch
from protovox.text import listed

StrPath = str | os.PathLike[str]

_STAGE = ".protovox-partial-"
_shared_stage: ContextVar[tuple[Path, Path] | None] = ContextVar("stage", default=None)  # folder, stage


def check_outputs(files: Iterable[StrPath], *, inputs: Iterable[object] = ()) -> None:
    """Raise an `InputError` unless all these files can be written. No new output is made.

    `inputs` are the run's sources; those that are paths are never replaced, whoever wrote them.
    """
    given = [Path(file) for file in files]
    for folder in {file.parent for file in given}:
        recover(_absolute(folder))
    paths = [_absolute(file) for file in given]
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
    """Yield an empty folder. What is written in it moves into `folder`, all at once, if the block succeeds.

    Other files in `folder` stay, except Protovox's own earlier ones that match a glob in `replaces`.
    Subfolders that this leaves empty are removed.
    """
    folder, shared = _absolute(folder), _shared_stage.get()
    if shared is not None and shared[0] == folder and not replaces:
        folder = shared[1]
    if any(part.startswith(_STAGE) for part in folder.parts):  # it is published with the rest of that stage
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    recover(folder)
    with _explained(folder), ExitStack() as stack:
        base = _nearest_existing(folder)
        with locked(base):
            _sweep(base)
            stage = base / f"{_STAGE}{secrets.token_hex(6)}"
            stage.mkdir()
            stack.callback(shutil.rmtree, stage, ignore_errors=True)
            stack.enter_context(locked(stage))
        content = stage / "content"
        content.mkdir()
        yield content
        _publish(content, folder, replaces)


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a path to write to, with the same name. It becomes `path` if the block succeeds."""
    recover(_absolute(Path(path).parent))
    path = _absolute(path)
    with atomic_folder(path.parent) as stage:
        yield stage / path.name


@contextmanager
def together(folder: StrPath) -> Iterator[None]:
    """Hold back the files that the block writes directly into `folder`, and publish them all as one."""
    with atomic_folder(folder) as stage:
        token = _shared_stage.set((_absolute(folder), stage))
        try:
            yield
        finally:
            _shared_stage.reset(token)


def _publish(content: Path, folder: Path, replaces: Iterable[str]) -> None:
    files = sorted(path for path in content.rglob("*") if path.is_file())
    claim(files)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if not folder.exists():
        with suppress(OSError):  # unless another run has made it meanwhile
            content.rename(folder)
            return
    recover(folder)
    with locked(folder):
        written = [str(file.relative_to(content)) for file in files]
        _refuse_foreign(targets := [folder / name for name in written])
        stale = {path for glob in replaces for path in folder.glob(glob) if _STAGE not in str(path)}
        stale.difference_update(targets)
        removed = sorted(str(path.relative_to(folder)) for path in stale.difference(foreign(stale)))
        switch(content, folder, written, removed)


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
        with suppress(OSError), locked(stage, wait=False) as held:
            if held:
                shutil.rmtree(stage)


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
