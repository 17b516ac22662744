"""Results as plain text that fits a terminal, whatever the users' names and labels hold."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeGuard

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from protovox.stats.intervals import Estimate
from protovox.text import printable


def known(value: float | None) -> TypeGuard[float]:
    """Tell whether the value is a finite number."""
    return value is not None and math.isfinite(value)


def number(value: float | None, signed: bool = False) -> str:
    """Write the value with two decimals, or as "n/a"."""
    if not known(value):
        return "n/a"
    return f"{value:+.2f}" if signed and round(value, 2) else f"{value:z.2f}"


def figure(value: float | None) -> str:
    """Write a measure of any scale with three significant digits, or as "n/a"."""
    if not known(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:z#.3g}"


def interval(estimate: Estimate, signed: bool = False) -> str:
    """Write an interval such as "0.81 to 0.93", or "" where there is none."""
    if not (known(estimate.low) and known(estimate.high)):
        return ""
    return f"{number(estimate.low, signed)} to {number(estimate.high, signed)}"


WIDTH = 80


def paragraph(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Wrap the text. `first` begins the first line, and `rest` (or as many spaces) the others."""
    rest = " " * len(first) if rest is None else rest
    lines = Text(printable(text)).wrap(Console(), WIDTH - max(len(first), len(rest)), overflow="fold")
    return [((rest if index else first) + line.plain).rstrip() for index, line in enumerate(lines)]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align the rows. The first column holds names, which lose their middles if a line is too long."""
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


def with_short_interval(score: Estimate) -> str:
    """Write a score for a table or a list, as in "0.87 (0.81 to 0.93)"."""
    return number(score.value) + (f" ({interval(score)})" if interval(score) else "")


def with_interval(score: Estimate) -> str:
    """Write a score with its 95% interval, or with the reason why it has none."""
    if score.value is None:
        return f"unknown. {score.reason or ''}".strip().removesuffix(".")
    if not interval(score):
        return f"{number(score.value)}, with no interval. {score.reason or ''}".strip().removesuffix(".")
    return f"{number(score.value)} (95%: {interval(score)})"


def note_lines(notes: Iterable[str]) -> list[str]:
    """Wrap each note behind "Note:"."""
    return [line for note in notes for line in paragraph(note, "Note: ", "  ")]


def layer_names(layers: Sequence[int]) -> str:
    """Name the layers, as in "layers 2 to 4"."""
    if len(layers) > 2 and layers[-1] - layers[0] == len(layers) - 1:
        return f"layers {layers[0]} to {layers[-1]}"
    return f"layer{'s' * (len(layers) > 1)} {' and '.join(map(str, layers))}"


class Printable:
    """A result of this class looks the same in a notebook as in a terminal."""

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
