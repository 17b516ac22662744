"""The arithmetic behind the macros of `charts.html`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len

from protovox.stats.intervals import Estimate
from protovox.terminal import known

MOST_CLASSES = 30  # in a matrix; more than that cannot be read
LONGEST_NAME = 36  # characters of a name in a figure

# No plain red, green, amber or blue comes early, since the pages give those meanings of their own.
_COLOURS = (
    "#8a5cd6",
    "#14a5b8",
    "#a9714b",
    "#e070b8",
    "#9aa321",
    "#56689c",
    "#f29a6b",
    "#8c2f78",
    "#7fc4a8",
    "#b9a8e8",
)
GREY, RED = "#7f8b99", "#d6402e"  # of real speech or a control, and of what is wrong


@dataclass(frozen=True)
class Axis:
    """The range and the ticks of a chart's axis."""

    low: float
    high: float
    ticks: tuple[float, ...]

    def at(self, value: float) -> float:
        """Place a value on the axis, from 0 to 100. Values beyond the axis lie at its ends."""
        return round(100 * min(1, max(0, (value - self.low) / (self.high - self.low))), 1)


def axis(values: Iterable[Estimate | float | None], low: float, high: float) -> Axis:
    """Make an axis with round ticks that holds `low`, `high`, the values and their intervals."""
    numbers = [low, high]
    for value in values:
        parts = (value.value, value.low, value.high) if isinstance(value, Estimate) else (value,)
        numbers += filter(known, parts)
    rough = (max(numbers) - min(numbers)) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
    first, last = math.floor(min(numbers) / step + 1e-9), math.ceil(max(numbers) / step - 1e-9)
    return Axis(first * step, last * step, tuple(index * step for index in range(first, last + 1)))


def shade(value: float | None, centre: float, reach: float, wrong: bool = False) -> str:
    """Return a cell's background: clear at `centre`, and darkest `reach` away. What is `wrong` is red."""
    strength = min(1, abs(value - centre) / reach) if known(value) else 0
    return f"{RED if wrong else GREY}{round(170 * strength):02x}"


def is_upright(columns: Sequence[str]) -> bool:
    """Tell whether a matrix's headings are too long to lie side by side."""
    return max(map(len, columns)) > 3 and sum(map(len, columns)) > 56


def card_width(rows: Iterable[str], columns: Sequence[str], extra: str = "") -> int:
    """Estimate the pixels that a card needs to show all of a matrix."""
    cell, letter = 34 if len(columns) > 8 else 48, 0 if is_upright(columns) else 7
    cells = sum(max(cell, letter * len(name) + 10) for name in (*columns, extra) if name)
    return max(340, min(130, 7 * max(map(len, rows))) + cells + 50)


def text_width(names: Iterable[str]) -> int:
    """Estimate the pixels that the longest of some names takes in a figure."""
    return 7 * max(cell_len(name[:LONGEST_NAME]) for name in names)


def legible(labels: Iterable[tuple[str, float, float]]) -> list[tuple[str, float, float]]:
    """Keep those of a map's texts, each centred on its x and y, that overlap no earlier one."""
    kept: list[tuple[str, float, float]] = []
    for text, x, y in labels:
        if all(abs(y - top) > 16 or abs(x - left) > 4.5 * len(text + other) for other, left, top in kept):
            kept.append((text, x, y))
    return kept


def colour(index: int) -> str:
    """Return the colour of a class or a series, which shows on both light and dark pages."""
    return _COLOURS[index] if index < len(_COLOURS) else f"hsl({index * 137.5 % 360:.0f} 55% 52%)"


def worst_confusions(confusion: Sequence[Sequence[int]], most: int = 12) -> list[tuple[int, int, int]]:
    """List the commonest mistakes as (label, prediction, clips)."""
    mistakes = np.array(confusion)
    np.fill_diagonal(mistakes, 0)
    cells = (divmod(int(cell), len(mistakes)) for cell in np.argsort(-mistakes, None, stable=True)[:most])
    return [(row, column, int(mistakes[row, column])) for row, column in cells if mistakes[row, column]]
