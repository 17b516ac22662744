"""Replacing several files of a folder at once, so that a kill leaves all the old ones or all the new ones.

The folder itself is never moved, and nor is any other file in it. So it may be the working directory or a
mount point, and hold any amount of the user's own. The work is done in a hidden subfolder:

    journal     the names of all files that change, and of those among them that are written
    new/, old/  the two versions of those files
    current     a symbolic link to `old`, and then to `new`

Each file is first replaced by a link to `current/NAME`, which reads the same. One rename then turns `current`
to the new version, and the links are replaced by real files again. Wherever this stops, any program that
opens the files gets one version. A name that only the other version has is meanwhile a broken link.

Without links, as on Windows and FAT drives, all old files are moved out before any new one is moved in. A
kill then leaves part of one version, and `recover` puts the old one back.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from protovox.errors import InputError
from protovox.storage.ownership import claim, foreign
from protovox.text import printable

_WORK = ".protovox-switch"
_JOURNAL, _LOCK, _DONE = "journal", "lock", "done"
_OLD, _NEW, _CURRENT, _LINKS = "old", "new", "current", "links"


def switch(content: Path, folder: Path, written: Sequence[str], removed: Sequence[str]) -> None:
    """Move the `written` files from `content` into `folder`, and delete the `removed` ones, as one step.

    The names are relative. The caller holds the folder's lock.
    """
    work = folder / _WORK
    if _is_own(work):
        _clear(work)
    if len(written) == 1 and not removed:
        _move(content / written[0], folder / written[0], folder / written[0])
        return
    if os.path.lexists(work):
        raise InputError(f"{printable(folder)} holds another run's unfinished output. Choose another --out.")
    work.mkdir()
    (work / _LOCK).touch()
    with _settling(work):
        content.rename(work / _NEW)
        # Shallow names first: a manifest leaves before the audio that it lists, and arrives after it.
        names = sorted([*written, *removed], key=_depth)
        has_links = _prepare_links(work, names)
        (draft := work / "draft").write_text(json.dumps([names, written]))
        claim([draft])
        draft.rename(work / _JOURNAL)
        if has_links:
            for number, name in enumerate(names):
                _move(work / _LINKS / str(number), folder / name, folder / name)
            (work / _LINKS / _CURRENT).replace(work / _CURRENT)
        else:
            for name in (name for name in names if (folder / name).exists()):
                _move(folder / name, work / _OLD / name, folder / name)
            for name in sorted(written, key=_depth, reverse=True):
                _move(work / _NEW / name, folder / name, folder / name)
            (work / _DONE).touch()


def recover(folder: Path) -> None:
    """Finish or undo a switch that a killed run left in the folder. A running one is waited for."""
    with suppress(OSError):  # the folder may be read-only, and can then be read as it is
        if (folder / _WORK / _JOURNAL).exists() and _is_own(folder / _WORK):
            with locked(folder):
                _clear(folder / _WORK)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Lock a file or folder until the block or the process ends, and yield whether that was possible.

    Windows cannot lock a folder, and some network drives cannot lock at all.
    """
    with ExitStack() as stack:
        held = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
        elif held := path.is_file():
            import msvcrt

            file = stack.enter_context(path.open("r+b"))
            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        yield held


def _is_own(work: Path) -> bool:
    """A journal that Protovox did not write here is never followed: a folder may come from a stranger."""
    return work.is_dir() and not work.is_symlink() and not foreign([work / _JOURNAL])


def _depth(name: str) -> int:
    return len(Path(name).parts)


def _move(source: Path, target: Path, output: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot replace {printable(output)}: {error.strerror or error}. The earlier output was kept. "
            "If a program such as Excel has that file open, close it; or choose another --out."
        ) from error


def _prepare_links(work: Path, names: Sequence[str]) -> bool:
    """Make all the links that the switch needs, inside `work`; False if the file system has none."""
    if sys.platform == "win32":
        return False
    try:
        (work / _LINKS).mkdir()
        (work / _LINKS / _CURRENT).symlink_to(_NEW)
        for number, name in enumerate(names):
            output = work.parent / name
            if output.exists():
                (work / _OLD / name).parent.mkdir(parents=True, exist_ok=True)
                os.link(output, work / _OLD / name)
            route = os.path.relpath(work / _CURRENT / name, output.parent.resolve())
            (work / _LINKS / str(number)).symlink_to(route)
        (work / _CURRENT).symlink_to(_OLD)
    except OSError:
        with suppress(FileNotFoundError):
            shutil.rmtree(work / _OLD)
        return False
    return True


def _clear(work: Path) -> None:
    """Settle the switch of another run, once that has ended."""
    with _settling(work):
        pass


@contextmanager
def _settling(work: Path) -> Iterator[None]:
    """Hold the switch's lock. However the block ends, leave one version in the folder, and remove `work`."""
    try:
        with locked(work / _LOCK):
            try:
                yield
                _settle(work)
            except BaseException:  # also Ctrl-C during the first attempt
                _settle(work)
                raise
    finally:
        with suppress(OSError):
            if {path.name for path in work.iterdir()} <= {_LOCK}:
                (work / _LOCK).unlink(missing_ok=True)  # Windows cannot delete it while it is held
                work.rmdir()


def _settle(work: Path) -> None:
    """Each step may be repeated, so this may itself be killed."""
    if (work / _JOURNAL).exists():
        names, written = json.loads((work / _JOURNAL).read_bytes())
        if (work / _CURRENT).is_symlink():
            _replace_links(work, names)
        elif not (work / _DONE).exists():
            _move_back(work, names, written)
        subfolders = {parent for name in names for parent in Path(name).parents[:-1]}
        for subfolder in sorted(subfolders, reverse=True):
            with suppress(OSError):  # only those that are now empty can be removed
                (work.parent / subfolder).rmdir()
        (work / _JOURNAL).unlink()
    for path in work.glob("*"):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != _LOCK:
            path.unlink()


def _replace_links(work: Path, names: Sequence[str]) -> None:
    """Put in each link's place the file that it leads to. What the user has put there since stays."""
    for name in names:
        output, file = work.parent / name, work / _CURRENT / name
        if output.is_symlink() and _WORK in output.readlink().parts:
            if file.exists():
                file.replace(output)
            else:
                output.unlink()


def _move_back(work: Path, names: Sequence[str], written: Sequence[str]) -> None:
    """Undo the moves in reverse order. What the user has put in a file's place since stays."""
    folder = work.parent
    arrived = {folder / name for name in written if not (work / _NEW / name).exists()}
    arrived.difference_update(foreign(arrived))
    for name in names:
        if folder / name in arrived and (folder / name).exists():
            (folder / name).replace(work / _NEW / name)
    for name in reversed(names):
        if (work / _OLD / name).exists() and not os.path.lexists(folder / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (work / _OLD / name).replace(folder / name)
