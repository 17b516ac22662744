"""The arithmetic behind the macros of `charts.html`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from protovox.stats.intervals import Estimate
from protovox.terminal import known

MOST_CLASSES = 30  # in a matrix; more than that cannot be read

_COLOURS = (
    "#3b82d6",
    "#e8792b",
    "#2fa371",
    "#d6457f",
    "#8f6bd9",
    "#c9a40e",
    "#22aebf",
    "#a9714b",
    "#7f8b99",
    "#8fb832",
)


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


def heat(value: float | None, centre: float, reach: float) -> str:
    """Return a cell's background: clear at `centre`, and fully cool or warm at `reach` below or above it."""
    if not known(value):
        return "none"
    strength = min(1, abs(value - centre) / reach)
    return f"rgb(var(--{'warm' if value > centre else 'cool'}) / {0.62 * strength:.2f})"


def is_upright(columns: Sequence[str]) -> bool:
    """Tell whether a matrix's headings are too long to lie side by side."""
    return max(map(len, columns)) > 3 and sum(map(len, columns)) > 56


def card_width(rows: Iterable[str], columns: Sequence[str], extra: str = "") -> int:
    """Estimate the pixels that a card needs to show all of a matrix."""
    cell, letter = 34 if len(columns) > 8 else 48, 0 if is_upright(columns) else 7
    cells = sum(max(cell, letter * len(name) + 10) for name in (*columns, extra) if name)
    return max(340, min(130, 7 * max(map(len, rows))) + cells + 50)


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
