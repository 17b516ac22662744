import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import metrics

from protovox.stats.calibration import fit_temperature
from protovox.stats.ranks import centred_ranks, spearman_estimate
from protovox.stats.scores import confusion, macro_f1, uar


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_scikit_learns_over_the_classes_that_have_clips(seed):
    rng = np.random.default_rng(seed)
    labels, predicted = rng.integers(4, size=40), rng.integers(1, 6, size=40)
    matrix, options = confusion(labels, predicted, 6), {"labels": np.unique(labels), "average": "macro"}
    np.testing.assert_array_equal(matrix, metrics.confusion_matrix(labels, predicted, labels=range(6)))
    assert macro_f1(matrix) == pytest.approx(metrics.f1_score(labels, predicted, **options))
    assert uar(matrix) == pytest.approx(metrics.recall_score(labels, predicted, **options))


def test_rank_correlation_equals_scipys_with_ties():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=90)
    ratings = (scores + rng.normal(size=90)).round()
    found = spearman_estimate(np.arange(90) % 9, scores, ratings)
    assert found.value == pytest.approx(stats.spearmanr(scores, ratings).statistic)
    assert 0.3 < found.low < found.value < found.high < 0.9
    assert spearman_estimate(np.arange(90) % 9, scores, np.ones(90)).value is None


def test_the_temperature_maximises_the_likelihood():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 40, (4000, 3))
    labels = (logits / 25 + rng.gumbel(size=logits.shape)).argmax(axis=1)
    best = optimize.minimize_scalar(
        lambda t: -special.log_softmax(logits / t, axis=1)[np.arange(4000), labels].sum(), bounds=(1, 99)
    )
    assert fit_temperature(logits, labels) == pytest.approx(best.x, rel=0.01)


def test_logits_that_say_nothing_true_get_a_temperature_that_flattens_them():
    labels = np.arange(20) % 2
    assert fit_temperature(np.eye(2)[1 - labels], labels) > 100
    assert np.isfinite(fit_temperature(np.zeros((20, 2)), labels))


def test_tied_values_share_their_rank_in_every_column():
    values = np.random.default_rng(0).integers(4, size=(9, 5, 3)).astype(float)
    np.testing.assert_array_equal(centred_ranks(values), stats.rankdata(values, axis=0) - 5)
