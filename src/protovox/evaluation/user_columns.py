"""What the user's own columns add to an evaluation: listeners' ratings, and other tools' scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.evaluation.report.result import Evaluation
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.columns import ScoreColumn, check_numbers
from protovox.evaluation.scores.comparisons import compare
from protovox.evaluation.scores.ratings import rate_sets


@dataclass(frozen=True)
class UserColumns:
    """The columns that --ratings, --score and --lower-is-better name."""

    ratings: str | None
    scores: list[ScoreColumn]

    def check(self, real: Corpus, sets: Sequence[Corpus]) -> None:
        """Raise an `InputError` unless some set has each column, and all its values are numbers."""
        if self.ratings is not None:
            check_numbers(sets, self.ratings, "rating")
        for column in self.scores:
            column.check(real, sets)

    def add_to(self, evaluation: Evaluation, sets: Sequence[ScoredSet]) -> Evaluation:
        """Return the evaluation with these columns' estimates, comparisons and values for each clip."""
        if self.ratings is not None:
            evaluation = _with_ratings(evaluation, self.ratings, sets)
        for column in self.scores:
            evaluation = _with_score(evaluation, column, sets)
        return evaluation


def _with_ratings(evaluation: Evaluation, column: str, sets: Sequence[ScoredSet]) -> Evaluation:
    ends = np.cumsum([len(corpus) for corpus in evaluation.corpora])
    tables = [evaluation.clips.iloc[start:end] for start, end in pairwise(ends)]
    rated = rate_sets(column, [each.clips for each in sets], tables)
    predicted = np.concatenate([np.full(ends[0], np.nan), *rated.predicted])
    pairs = zip(evaluation.candidates, rated.results, strict=True)
    return replace(
        evaluation,
        candidates=[replace(result, ratings=ratings) for result, ratings in pairs],
        rating_model=rated.model,
        clips=evaluation.clips.assign(predicted_rating=predicted),
    )


def _with_score(evaluation: Evaluation, column: ScoreColumn, sets: Sequence[ScoredSet]) -> Evaluation:
    heading, clips = _free_heading(column.name, evaluation.clips), evaluation.clips.copy()
    clips[heading] = np.concatenate([column.values(corpus) for corpus in evaluation.corpora])
    measured = [column.measure(each, heading) for each in sets]
    return replace(
        evaluation,
        candidates=[
            replace(result, scores={**result.scores, column.name: score})
            for result, (score, _) in zip(evaluation.candidates, measured, strict=True)
        ],
        comparisons=[
            *evaluation.comparisons,
            *compare([each for _, entered in measured for each in entered]),
        ],
        clips=clips,
    )


def _free_heading(name: str, table: pd.DataFrame) -> str:
    """The column's own name, or one with `user_` in front where `clips.csv` has that name already."""
    return _free_heading(f"user_{name}", table) if name.casefold() in map(str.casefold, table) else name
