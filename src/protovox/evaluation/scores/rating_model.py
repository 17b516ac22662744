"""Ridge regression from the clips' embeddings and scores to the ratings that some of them have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from protovox.clinical.ridge import Ridge
from protovox.clinical.targets import Speakers
from protovox.corpus.embeddings import Embeddings
from protovox.evaluation.clipset import LEAST_SPEAKERS, ClipSet, Units
from protovox.evaluation.results import HeldOut, RatingModel
from protovox.stats.intervals import Estimate
from protovox.stats.ranks import spearman_estimate
from protovox.stats.scores import Codes, Floats, encode, mean_by
from protovox.terminal import number, with_short_interval
from protovox.text import counted, quoted

LEAST_OF_SET = 5  # rated clips, to tell how far the predictions are off for a set
_LEAST_RATED = 30  # clips in all
_MOST_RATED = 1500  # that are trained on, as the cost is cubic
_FOLDS = 5
_LEAST_SENTENCES = 8  # to hold out sentences where speakers are too few
_MOST_SETS_HELD_OUT = 8  # one at a time; more are held out in as many groups
_NEEDS_SETS = "It needs enough rated clips in two or more sets."


@dataclass(frozen=True, eq=False)
class Predictions:
    """One set's predicted ratings."""

    best: Floats  # a rated clip's from the fold that held it out, and any other's from all the ratings
    held_out: Floats  # every clip's from the fold that held out its speaker, so rated and unrated are alike
    unfamiliar: bool  # whether most clips lie further out than nearly all the rated ones
    set_errors: Floats  # of each rated set's predicted mean, while that set was held out


@dataclass(frozen=True, eq=False)
class _Examples:
    """The rated clips."""

    features: Floats  # (clips, layers, width)
    ratings: Floats
    groups: Codes  # which are held out together
    sets: Codes


@dataclass(frozen=True, eq=False)
class _Fit:
    """A linear predictor whose answers stay within the range of the ratings."""

    ridge: Ridge
    intercept: float
    limits: tuple[float, float]

    @classmethod
    def of(cls, examples: _Examples, used: NDArray[np.bool_]) -> "_Fit":
        """Fit the examples in `used`. Each clip stands where the clinical study has a speaker."""
        features, ratings, groups = examples.features[used], examples.ratings[used], examples.groups[used]
        rows, targets = np.arange(len(ratings)), ratings[:, None]
        clips = Speakers(rows.astype(object), np.ones_like(rows), features, features[:1] * 0, targets, groups)
        return cls(Ridge.fit(clips, targets[:, None]), ratings.mean(), (ratings.min(), ratings.max()))

    def __call__(self, features: Floats) -> Floats:
        scores = np.tensordot(features - self.ridge.centre, self.ridge.weights()[..., 0], 2)
        return np.clip(scores + self.intercept, *self.limits)

    def radius(self, features: Floats) -> Floats:
        """Return each clip's mean squared distance from the rated clips' centre, in standard deviations."""
        return np.square((features - self.ridge.centre) / self.ridge.scale).mean(axis=(1, 2))


def predict_ratings(
    column: str, sets: Sequence[ClipSet], ratings: Sequence[Floats], scores: Sequence[Floats]
) -> tuple[RatingModel, list[Predictions] | None]:
    """Learn from the rated clips of all sets, test that by cross-validation, and predict if it holds.

    For each set, `ratings` has NaN where a clip is not rated, and `scores` is (clips, further features).
    """
    given, starts = np.concatenate(ratings), np.cumsum([0, *map(len, sets)])
    rated, rng = np.flatnonzero(np.isfinite(given)), sets[0].rng()
    kind, groups = _groups(sets, rated)
    reason = f"That needs {_LEAST_RATED} rated clips whose ratings differ, and {len(rated):,} are rated."
    none, summary = Estimate(None, reason=reason), f"No ratings were predicted. {reason}"
    model = RatingModel(column, len(rated), kind, none, none, none, None, None, False, summary)
    if len(rated) < _LEAST_RATED or not np.ptp(given[rated]):
        return model, None
    rated = np.sort(rng.permutation(rated)[:_MOST_RATED])
    set_of, extra = np.searchsorted(starts, rated, "right") - 1, _filled(np.vstack(scores), rated)
    taken = [
        sets[n].embeddings.take(rated[set_of == n] - starts[n]).values for n in np.unique(set_of).tolist()
    ]
    examples = _Examples(
        _features(np.concatenate(taken), extra[rated]), given[rated], groups[rated], encode(set_of)
    )
    fold = _deal(groups, rated, rng)
    model, folds, set_errors = _validate(model, examples, fold[rated])
    if not model.used:
        return model, None
    whole = _Fit.of(examples, np.ones(len(rated), bool))
    furthest, predictions = np.quantile(whole.radius(examples.features), 0.99), []
    for clips, (start, end), own in zip(sets, pairwise(starts), ratings, strict=True):
        best, crossed, radius = _predict(clips.embeddings, extra[start:end], whole, folds, fold[start:end])
        best = np.where(np.isfinite(own), crossed, best)
        predictions.append(Predictions(best, crossed, bool(np.median(radius) > furthest), set_errors))
    return model, predictions


def _validate(
    model: RatingModel, examples: _Examples, fold: Codes
) -> tuple[RatingModel, dict[int, _Fit], Floats]:
    """Return the model with its figures, the folds' fits, and the error of each held-out set's mean."""
    ratings, sets, units = (
        examples.ratings,
        examples.sets,
        Units.of(model.held_out, examples.groups.astype(str)),
    )

    def within_sets(predicted: Floats) -> Estimate:
        first, second = (values - mean_by(sets, values)[sets] for values in (predicted, ratings))
        return spearman_estimate(units.of_clip, first, second)

    folds, held_out, blind = _cross_validate(examples, fold)
    model = replace(
        model,
        spearman=spearman_estimate(units.of_clip, held_out, ratings),
        within_sets=within_sets(held_out),
        unseen_sets=Estimate(None, reason=_NEEDS_SETS),
        rmse=float(np.sqrt(np.mean((ratings - held_out) ** 2))),
        rmse_of_mean=float(np.sqrt(np.mean((ratings - blind) ** 2))),
    )
    if len(ratings) - np.bincount(sets % _MOST_SETS_HELD_OUT).max() < _LEAST_RATED // 2:
        return _judged(model), folds, np.empty(0)
    apart = _cross_validate(examples, sets % _MOST_SETS_HELD_OUT)[1]
    set_errors = mean_by(sets, ratings - apart)[np.bincount(sets) >= LEAST_OF_SET]
    return _judged(replace(model, unseen_sets=within_sets(apart))), folds, set_errors


def _groups(sets: Sequence[ClipSet], rated: Codes) -> tuple[HeldOut, Codes]:
    """What the folds keep apart: speakers or, if too few are named, sentences, or else clips."""
    least_groups: dict[HeldOut, int] = {"speaker": LEAST_SPEAKERS, "sentence": _LEAST_SENTENCES}
    for kind, least in least_groups.items():
        names = np.concatenate([clips.corpus.column(kind) for clips in sets])
        if "" not in names[rated] and len(set(names[rated])) >= least:
            return kind, encode(names)
    return "clip", np.arange(sum(map(len, sets)))


def _deal(groups: Codes, rated: Codes, rng: np.random.Generator) -> Codes:
    """Give every clip the fold of its group. The groups that have ratings are dealt evenly."""
    with_ratings = rng.permutation(np.unique(groups[rated]))
    folds = min(_FOLDS, len(with_ratings))
    of_group = rng.integers(folds, size=groups.max() + 1)
    of_group[with_ratings] = np.arange(len(with_ratings)) % folds
    return of_group[groups]


def _filled(scores: Floats, rated: Codes) -> Floats:
    """Keep the scores that most rated clips have, and put their median in the gaps."""
    scores = scores[:, np.isfinite(scores[rated]).mean(axis=0) > 0.5]
    return (
        np.where(np.isfinite(scores), scores, np.nanmedian(scores[rated], axis=0)) if scores.size else scores
    )


def _features(embeddings: Floats, scores: Floats) -> Floats:
    """Add the scores as one more layer, repeated to its width so that they weigh as much as a layer."""
    if not scores.size:
        return embeddings.astype(float)
    layer = scores[:, None, np.arange(embeddings.shape[2]) % scores.shape[1]]
    return np.concatenate([embeddings, layer], axis=1, dtype=float)


def _cross_validate(examples: _Examples, fold: Codes) -> tuple[dict[int, _Fit], Floats, Floats]:
    """Each fold's fit, each clip's held-out prediction, and the mean rating of the other folds."""
    fits = {index: _Fit.of(examples, fold != index) for index in np.unique(fold).tolist()}
    held_out, blind = np.empty((2, len(fold)))
    for index, fit in fits.items():
        held_out[fold == index], blind[fold == index] = fit(examples.features[fold == index]), fit.intercept
    return fits, held_out, blind


def _predict(
    embeddings: Embeddings, scores: Floats, whole: _Fit, folds: dict[int, _Fit], fold: Codes
) -> list[Floats]:
    def measure(rows: slice, block: Embeddings) -> tuple[Floats, ...]:
        features, crossed = _features(block.values, scores[rows]), np.empty(len(block))
        for index, fit in folds.items():
            crossed[fold[rows] == index] = fit(features[fold[rows] == index])
        return whole(features), crossed, whole.radius(features)

    return embeddings.each(measure)


def _judged(model: RatingModel) -> RatingModel:
    """Use the model only if it clearly ranks held-out clips, and errs less than the mean rating does."""
    used = (model.spearman.low or 0) > 0 and (model.rmse or 0) < (model.rmse_of_mean or 0)
    summary = (
        f"Learnt from {counted(model.clips, 'rated clip')}, predictions of {quoted(model.column)} correlate "
        f"with the ratings of held-out {model.held_out}s at {with_short_interval(model.spearman)}, "
        f"with an RMSE of {number(model.rmse)}; the mean rating has {number(model.rmse_of_mean)}."
    )
    if model.unseen_sets.value is not None:
        summary += (
            f" Within a set the correlation is {with_short_interval(model.within_sets)}, "
            f"and within a held-out set {with_short_interval(model.unseen_sets)}."
        )
    if not used:
        summary += " That is not clearly better than chance, so no ratings were predicted. Rate more clips."
    return replace(model, used=used, summary=summary)
