"""Numbers as text."""

import math
from typing import TypeGuard

from protovox.stats.estimate import Estimate


def known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def number(value: float | None, signed: bool = False) -> str:
    """Two decimals, or "n/a"."""
    if not known(value):
        return "n/a"
    return f"{value:+.2f}" if signed and round(value, 2) else f"{value:z.2f}"


def figure(value: float | None) -> str:
    """Three significant digits, for measures of any scale; or "n/a"."""
    if not known(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:z#.3g}"


def interval(estimate: Estimate, signed: bool = False) -> str:
    """Like "0.81 to 0.93", or "" where there is no interval."""
    if not (known(estimate.low) and known(estimate.high)):
        return ""
    return f"{number(estimate.low, signed)} to {number(estimate.high, signed)}"
