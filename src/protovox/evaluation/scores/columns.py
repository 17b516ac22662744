"""Other tools' scores: any numeric column, with intervals and comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.corpus.columns import find_column
from protovox.corpus.corpus import Corpus
from protovox.errors import InputError
from protovox.evaluation.results import ColumnScore
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.clip_means import ClipMean
from protovox.evaluation.scores.comparisons import Contender, Measure
from protovox.stats.scores import Floats
from protovox.text import listed, printable, quoted

MEASURE_PREFIX = "column:"  # of a comparison's measure, so that a user's "gain" is not taken for Protovox's
NO_VALUES = "No clip has a value in this column."


def read_numbers(corpus: Corpus, column: str, noun: str) -> Floats | None:
    """Read the column as numbers, with NaN where it is blank. Return None if the corpus lacks it."""
    name = find_column(corpus.table, column)
    if name is None:
        return None
    text = corpus.table[name].astype(str).str.strip()
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(dtype=float)
    blank = (text.isna() | text.str.casefold().isin(["", "na", "n/a", "nan"])).to_numpy()
    for row in np.flatnonzero(~np.isfinite(numbers) & ~blank)[:1]:
        raise InputError(
            f"The {noun} of {quoted(corpus.column('path')[row])} in {quoted(corpus.name)} is "
            f"{quoted(text[row])}. Give a number, or leave it blank."
        )
    return numbers


def check_numbers(sets: Sequence[Corpus], column: str, noun: str) -> None:
    """Raise an `InputError` unless some set has the column, and every set that has it holds numbers."""
    if all([read_numbers(corpus, column, noun) is None for corpus in sets]):  # noqa: C419
        raise InputError(
            f"No candidate set has the column {quoted(column)}; the first has {listed(sets[0].table)}."
        )


@dataclass(frozen=True)
class ScoreColumn:
    """A column that the user has named with --score or --lower-is-better."""

    name: str
    lower_is_better: bool

    @classmethod
    def parse(cls, scores: str | Sequence[str], lower_is_better: str | Sequence[str]) -> list["ScoreColumn"]:
        """List each named column once, in whatever case it was typed."""
        higher, lower = ([names] if isinstance(names, str) else names for names in (scores, lower_is_better))
        named = [*(cls(name, False) for name in higher), *(cls(name, True) for name in lower)]
        return list({each.name.casefold(): each for each in named}.values())

    def check(self, real: Corpus, sets: Sequence[Corpus]) -> None:
        """Raise an `InputError` unless some set has the column, and all its values are numbers."""
        check_numbers(sets, self.name, quoted(self.name))
        self.values(real)

    def values(self, corpus: Corpus) -> Floats:
        """Return each clip's value, or NaN."""
        values = read_numbers(corpus, self.name, quoted(self.name))
        return np.full(len(corpus), np.nan) if values is None else values

    def measure(self, scored: ScoredSet, heading: str) -> tuple[ColumnScore, list[Contender]]:
        """Estimate the set's mean, beside that of the real clips that it is compared with."""
        own, real = (
            ClipMean(scored.clips, self.values(scored.clips.corpus)),
            np.full(len(scored.real), np.nan),
        )
        real[scored.counterparts] = self.values(scored.real.corpus)[scored.counterparts]
        means = own.estimate(NO_VALUES), ClipMean(scored.real, real).estimate(NO_VALUES)
        measure = Measure(MEASURE_PREFIX + self.name, printable(self.name), self.lower_is_better)
        contenders = [own.contender(measure)] if len(own.rows) else []
        return ColumnScore(len(own.rows), *means, self.lower_is_better, heading), contenders
