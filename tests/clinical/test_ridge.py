import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge as StockRidge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from protovox.clinical.ridge import Ridge
from protovox.clinical.targets import Speakers, with_shuffles
from protovox.stats.ranks import auc, spearman


@pytest.mark.parametrize("sites", [14, 4])
def test_it_equals_scikit_learns_ridge_chosen_by_leaving_groups_out(sites):
    rng = np.random.default_rng(sites)
    means, groups = rng.normal(size=(14, 2, 9)), np.arange(14) % sites
    targets = np.stack([means[:, 1, :3].sum(1), rng.normal(size=14)], axis=1)[..., None]
    speakers = Speakers(np.arange(14), np.ones(14), means, np.zeros_like(means), targets[:, 0], groups)
    ridge, new = Ridge.fit(speakers, targets), rng.normal(size=(3, 2, 9))
    known, asked = ((x - means.mean(0)) / means.std(0) for x in (means, new))
    for version, y in enumerate(targets[..., 0].T):
        trials = []
        for layers in ([0, 1], [0], [1]):
            x = known[:, layers].reshape(14, -1)
            for penalty in (0.03, 0.3, 3):
                stock = StockRidge(penalty * x.shape[1])
                errors = y - cross_val_predict(stock, x, y, groups=groups, cv=LeaveOneGroupOut())
                trials.append(
                    (errors @ errors, errors, stock.fit(x, y).predict(asked[:, layers].reshape(3, -1)))
                )
        _, errors, predicted = min(trials, key=lambda trial: trial[0])
        np.testing.assert_allclose(ridge.errors[:, version, 0], errors, atol=1e-8)
        np.testing.assert_allclose(ridge.score(new)[:, version, 0] + y.mean(), predicted, atol=1e-8)
    np.testing.assert_allclose(np.tensordot(new - ridge.centre, ridge.weights(), 2), ridge.score(new)[:, 0])


def test_rank_statistics_equal_scipys_and_scikit_learns_with_ties():
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(5, size=(30, 4, 3)).astype(float), rng.integers(3, size=(30, 4))
    members = np.eye(3)[labels]
    expected = [roc_auc_score(members[:, n], scores[:, n]) for n in range(4)]
    np.testing.assert_allclose(auc(scores, members), expected)
    expected = [stats.spearmanr(scores[:, n, 0], labels[:, n]).statistic for n in range(4)]
    np.testing.assert_allclose(spearman(scores[..., 0], labels), expected)


def test_shuffles_stay_within_sites_or_move_whole_sites():
    rng, sites = np.random.default_rng(0), np.array([2, 0, 1] * 4)
    within = with_shuffles(np.arange(12.0)[:, None], sites, 20, rng)[..., 0].astype(int)
    assert (sites[within] == sites[:, None]).all()
    assert (np.sort(within, axis=0) == np.arange(12)[:, None]).all()
    whole = with_shuffles(sites[:, None] * 1.0, sites, 20, rng)[..., 0]
    assert (whole[:3] == whole[3:6]).all()
    assert len(np.unique(within, axis=1).T) > 15 > 3 < len(np.unique(whole, axis=1).T)
