"""Plain text that fits a terminal, whatever the users' names and labels hold."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from protovox.storage.text import printable

WIDTH = 80


def paragraph(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Wrapped lines; `first` begins the first one, and `rest` (or as many spaces) the others."""
    rest = " " * len(first) if rest is None else rest
    lines = Text(printable(text)).wrap(Console(), WIDTH - max(len(first), len(rest)), overflow="fold")
    return [((rest if index else first) + line.plain).rstrip() for index, line in enumerate(lines)]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines. The first column holds names, and loses their middles where the line is too long."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    widths[0] = min(widths[0], max(8, WIDTH - sum(width + 2 for width in widths[1:])))
    lines = []
    for name, *cells in rows:
        padded = (
            " " * (width - cell_len(cell)) + cell for cell, width in zip(cells, widths[1:], strict=True)
        )
        lines.append("  ".join([_fit(name, widths[0]), *padded]).rstrip())
    return lines


def _fit(name: str, width: int) -> str:
    if cell_len(name) > width:
        head = (width - 2) // 2
        name = set_cell_size(name, head) + ".." + set_cell_size(name[::-1], width - 2 - head)[::-1]
    return set_cell_size(name, width)
