"""Progress and notices, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_COLUMNS = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
_bars = Progress(*_COLUMNS, TimeRemainingColumn(), console=_console, transient=True)


def notice(message: str) -> None:
    """Tell the user something that is not a result."""
    _console.print(message)


@contextmanager
def progress(description: str, total: int, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a bar in a terminal or notebook, below any that is open; yields the function that advances it."""
    task = _bars.add_task(description, total=total, visible=shown)
    if shown and (_console.is_terminal or _console.is_jupyter):
        _bars.start()
    try:
        yield lambda done: _bars.advance(task, done)
    finally:
        _bars.remove_task(task)
        if not _bars.tasks and _bars.live.is_started:
            _bars.stop()
