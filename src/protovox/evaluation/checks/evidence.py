"""What a check returns, and the one rule by which effects are weighed."""

from dataclasses import dataclass, field

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.stats.scores import Floats, encode, mean_by

_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Evidence:
    check: str
    strength: float  # the effect over its tolerance: 1 or more is a finding
    message: str = ""
    advice: str = ""
    classes: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=lambda: np.empty(0, dtype=np.intp))  # most concerned first
    cannot_pass: str = ""  # why a weak result settles nothing
    cannot_fail: str = ""  # why a strong one settles nothing


def weigh(effect: Floats | float, least: Floats | float, error: Floats | float) -> Floats:
    """An effect over its tolerance, which joins the least effect that matters with three standard errors."""
    return np.nan_to_num(effect / np.hypot(least, _STANDARD_ERRORS * np.nan_to_num(error)), nan=0.0)


def deviation(values: Floats) -> Floats:
    """Standard deviation along the first axis, passing over NaN; 0 for fewer than two values."""
    return np.ma.masked_invalid(values).std(axis=0, ddof=1, keepdims=True).filled(0)[0]


def gap_error(real: Floats, real_speakers: np.ndarray, speakers: int, clips: int) -> Floats:
    """Standard error of (a set's mean - the real mean), if the set were real speech of new speakers."""
    means = mean_by(encode(real_speakers), real)
    between = deviation(means) ** 2 * (1 / speakers + 1 / len(means))
    return np.sqrt(between + deviation(real) ** 2 * (1 / clips + 1 / len(real)))
