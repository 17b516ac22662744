"""Listeners' ratings: their means, how the clips' scores follow them, and predictions for unrated clips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.results import RatingModel, Ratings
from protovox.evaluation.scores.clip_means import ClipMean
from protovox.evaluation.scores.columns import NO_VALUES, read_numbers
from protovox.evaluation.scores.rating_model import LEAST_OF_SET, Predictions, predict_ratings
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.ranks import spearman_estimate
from protovox.stats.scores import Floats, divide, sum_by

_FEATURES = ["realism", "wer", "speaker_similarity"]  # of `clips.csv`, which join the embeddings
_LEAST_SETS = 3  # with ratings, to tell how far off the mean of a set without any may be
_UNFAMILIAR = "The set is unlike the rated clips, so nothing was predicted for it. Rate some of its clips."
_BORROWED = "It is predicted from other sets' ratings, and holds only if this system is like those."


@dataclass(frozen=True, eq=False)
class RatedSets:
    """What --ratings adds to an evaluation. The lists have an entry for each set."""

    model: RatingModel | None  # None where every clip is rated
    results: list[Ratings | None]
    predicted: list[Floats]  # the column `predicted_rating`


def rate_sets(column: str, sets: Sequence[ClipSet], tables: Sequence[pd.DataFrame]) -> RatedSets:
    """Sum up each set's ratings, and predict those that are missing. `tables` are the rows of `clips.csv`."""
    read = [read_numbers(clips.corpus, column, "rating") for clips in sets]
    ratings = [
        np.full(len(clips), np.nan) if own is None else own for clips, own in zip(sets, read, strict=True)
    ]
    model, predictions = None, None
    if any(np.isnan(own).any() for own in ratings):
        scores = [table.reindex(columns=_FEATURES).to_numpy(dtype=float) for table in tables]
        model, predictions = predict_ratings(column, sets, ratings, scores)
    rated = RatedSets(model, [], [])
    for number, (clips, table, own) in enumerate(zip(sets, tables, ratings, strict=True)):
        result, predicted = measure_ratings(clips, table, own, column), np.full(len(clips), np.nan)
        if predictions and result.clips < LEAST_OF_SET and predictions[number].unfamiliar:
            result = replace(result, partly_predicted_mean=Estimate(None, reason=_UNFAMILIAR))
        elif predictions:
            predicted = predictions[number].best
            if missing := len(clips) - result.clips:
                mean = _partly_predicted_mean(clips, own, predictions[number])
                result = replace(result, predicted_clips=missing, partly_predicted_mean=mean)
        rated.results.append(result if predictions or read[number] is not None else None)
        rated.predicted.append(predicted)
    return rated


def measure_ratings(clips: ClipSet, table: pd.DataFrame, ratings: Floats, column: str) -> Ratings:
    """Average a set's ratings, and correlate them with its label's log odds or, without labels, realism."""
    against: Literal["score", "realism"] = "score" if clips.labelled else "realism"
    scores = table.reindex(columns=[against])[against].to_numpy(dtype=float)
    rows = np.flatnonzero(np.isfinite(ratings) & np.isfinite(scores))
    spearman = spearman_estimate(clips.units_of(rows).of_clip, scores[rows], ratings[rows])
    if np.isnan(scores).all():
        spearman = Estimate(None, reason="Without labels it needs realism, which was not measured.")
    count, nothing = int(np.isfinite(ratings).sum()), Estimate(None, reason="No ratings were predicted.")
    return Ratings(column, count, spearman, against, ClipMean(clips, ratings).estimate(NO_VALUES), 0, nothing)


def _partly_predicted_mean(clips: ClipSet, ratings: Floats, predictions: Predictions) -> Estimate:
    """The mean prediction plus the rated clips' mean error, which is survey sampling's difference estimator.

    A set with hardly any ratings has no error of its own, so other sets' errors widen its interval.
    """
    rated, units = np.isfinite(ratings), clips.units
    if rated.sum() < LEAST_OF_SET:
        filled, errors = ClipMean(clips, np.where(rated, ratings, predictions.best)), predictions.set_errors
        mean = filled.sampled(filled.rows, units)
        if len(errors) < _LEAST_SETS:
            return Estimate(mean.value, reason=f"{_BORROWED} An interval needs {_LEAST_SETS} rated sets.")
        of_sets = {str(number): error / np.sqrt(len(errors)) for number, error in enumerate(errors)}
        return replace(Sampled(mean.value, {**mean.samples, "sets": of_sets}).estimate(), reason=_BORROWED)
    errors = np.where(rated, ratings - predictions.held_out, 0)
    parts = sum_by(units.of_clip, np.column_stack([predictions.held_out, errors, np.ones(len(clips)), rated]))
    mean = jackknife(units.names, parts, lambda sums: divide(sums[..., :2], sums[..., 2:]).sum(axis=-1))
    if len(set(units.of_clip[rated])) < 2:
        return Estimate(mean.value, reason=f"All the rated clips are of one {units.kind}.")
    return mean.at_least(errors[rated].std(ddof=1) / np.sqrt(rated.sum())).estimate()
