"""Agreement between the clips' scores and listeners' ratings."""

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.errors import InputError
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.results import Ratings
from protovox.stats.ranks import spearman_estimate
from protovox.stats.scores import Floats
from protovox.text import quoted


def read_ratings(corpus: Corpus, column: str) -> Floats | None:
    """Read the column as numbers, with NaN where it is blank. Return None if the corpus lacks it."""
    name = next((name for name in corpus.table if name.casefold() == column.casefold()), None)
    if name is None:
        return None
    text = corpus.table[name].astype(str).str.strip()
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(dtype=float)
    blank = text.str.casefold().isin(["", "na", "n/a", "nan"]).to_numpy()
    for row in np.flatnonzero(~np.isfinite(numbers) & ~blank)[:1]:
        raise InputError(
            f"The rating of {quoted(corpus.column('path')[row])} in {quoted(corpus.name)} is "
            f"{quoted(text[row])}. Give a number, or leave it blank."
        )
    return numbers


def measure_ratings(clips: ClipSet, scores: Floats, column: str | None) -> Ratings | None:
    """Correlate the clips' scores with a column of ratings, if the set has it."""
    if column is None or (ratings := read_ratings(clips.corpus, column)) is None:
        return None
    rows = np.flatnonzero(np.isfinite(ratings))
    units = clips.units_of(rows)
    return Ratings(column, len(rows), spearman_estimate(units.of_clip, scores[rows], ratings[rows]))
