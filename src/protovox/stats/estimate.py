"""A figure with its 95% interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. What cannot be had is None, and `reason` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
