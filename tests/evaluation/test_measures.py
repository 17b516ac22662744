"""Each measure against the same figure worked out with other libraries."""

import numpy as np
import prdc
import pytest
import torch
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score, recall_score
from sklearn.metrics.pairwise import cosine_similarity, polynomial_kernel
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import protovox
from protovox.evaluation.scores import distribution


@pytest.fixture(scope="module")
def case(simulate):
    real, new = simulate("ABCDE", apart=0.4), simulate("WXYZ", apart=0.4)
    new["rating"] = np.random.default_rng(0).integers(1, 6, len(new))
    result = protovox.evaluate(real, new, distance="euclidean", ratings="rating")
    return real, new, np.stack(real.vector), np.stack(new.vector), result


def centroids():
    return make_pipeline(StandardScaler(), NearestCentroid())


def test_f1_is_that_of_nearest_centroids(case):
    real, new, x, z, result = case
    held_out = cross_val_predict(centroids(), x, real.label, groups=real.speaker, cv=LeaveOneGroupOut())
    predicted = centroids().fit(x, real.label).predict(z)
    assert result.real.f1.value == pytest.approx(f1_score(real.label, held_out, average="macro"))
    assert result.candidates[0].similarity.f1.value == pytest.approx(
        f1_score(new.label, predicted, average="macro")
    )
    by_class = result.candidates[0].similarity.per_class.values()
    assert [each.f1.value for each in by_class] == pytest.approx(f1_score(new.label, predicted, average=None))
    assert [each.recall.value for each in by_class] == pytest.approx(
        recall_score(new.label, predicted, average=None)
    )
    assert result.clips.predicted.tolist() == [*held_out, *predicted]


def test_novelty_is_a_ratio_of_distances_to_the_same_clips(case):
    real, new, x, z, result = case
    own, theirs = [], []
    for train, test in LeaveOneGroupOut().split(x, groups=real.speaker):
        scale = StandardScaler().fit(x[train]).transform
        for label in "abc":
            searched = scale(x[train][real.label[train] == label])
            own.append(cdist(scale(z[new.label == label]), searched).min(axis=1))
            theirs.append(cdist(scale(x[test][real.label[test] == label]), searched).min(axis=1))
    diversity = result.candidates[0].diversity
    assert diversity.distance == pytest.approx(np.mean(own), rel=1e-4)
    assert diversity.novelty.value == pytest.approx(np.mean(own) / np.mean(theirs), rel=1e-4)


def test_spread_follows_a_shrinking_towards_the_class_means(case):
    real, _, x, _, _ = case
    means = np.stack([x[real.label == label].mean(axis=0) for label in real.label])
    shrunk = real.assign(vector=list(means + 0.4 * (x - means)), speaker=real.speaker.str.lower())
    assert protovox.evaluate(real, shrunk).candidates[0].diversity.spread.value == pytest.approx(
        0.4, rel=1e-4
    )


def test_gain_is_that_of_training_on_each_folds_clips(case):
    real, new, x, z, result = case
    without, with_them = real.label.copy(), real.label.copy()
    for fold in result.folds[0]:
        assert not set(real.speaker[fold.train]) & set(real.speaker[fold.test])
        without[fold.test] = centroids().fit(x[fold.train], real.label[fold.train]).predict(x[fold.test])
        labels = [*real.label[fold.train], *new.label[fold.candidates]]
        with_them[fold.test] = (
            centroids().fit([*x[fold.train], *z[fold.candidates]], labels).predict(x[fold.test])
        )
    expected = f1_score(real.label, with_them, average="macro") - f1_score(
        real.label, without, average="macro"
    )
    assert result.candidates[0].plausibility.gain.value == pytest.approx(expected)


def test_ratings_are_correlated_with_the_clip_scores(case):
    _, new, _, _, result = case
    expected = stats.spearmanr(result.clips.score[result.clips.role == "candidate"], new.rating).statistic
    assert result.candidates[0].ratings.spearman.value == pytest.approx(expected)


A, B = np.random.default_rng(0).normal(size=(60, 6)), np.random.default_rng(1).normal(0.4, 1.3, (45, 6))


def test_frechet_distance_equals_the_formula_with_a_matrix_root():
    first, second = np.cov(A.T), np.cov(B.T)
    expected = np.sum((A.mean(0) - B.mean(0)) ** 2) + np.trace(
        first + second - 2 * linalg.sqrtm(first @ second)
    )
    assert distribution.frechet_distance(torch.tensor(A), torch.tensor(B)) == pytest.approx(expected.real)


def test_frechet_distance_of_a_few_wide_vectors_to_themselves_is_zero():
    few = torch.randn(3, 3072, generator=torch.Generator().manual_seed(0))
    assert 0 <= distribution.frechet_distance(few, few) < 0.01


def test_kernel_distance_equals_the_unbiased_estimate():
    within = [polynomial_kernel(x)[~np.eye(len(x), dtype=bool)].mean() for x in (A, B)]
    expected = sum(within) - 2 * polynomial_kernel(A, B).mean()
    assert distribution.kernel_distance(torch.tensor(A), torch.tensor(B)) == pytest.approx(expected)


def test_neighbourhood_scores_equal_prdcs():
    assert distribution.neighbourhood_scores(torch.tensor(A), torch.tensor(B)) == pytest.approx(
        prdc.compute_prdc(B, A, 5)
    )


def test_vendi_and_inception_scores_equal_their_definitions():
    expected = np.exp(stats.entropy(linalg.eigvalsh(cosine_similarity(A)).clip(0)))
    assert distribution.vendi_score(torch.tensor(A)) == pytest.approx(expected)
    assert distribution.vendi_score(torch.eye(4).repeat(5, 1)) == pytest.approx(4)
    chances = np.random.default_rng(0).dirichlet([0.3] * 4, 30)
    expected = np.exp(np.mean([stats.entropy(row, chances.mean(axis=0)) for row in chances]))
    assert distribution.inception_score(chances) == pytest.approx(expected)
